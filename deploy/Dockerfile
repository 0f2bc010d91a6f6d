# One image for every node. From the checkout:
#   docker build -f deploy/Dockerfile -t ellm-rl .
# For nodes without a GPU, add `--build-arg PACKAGE=.` to leave vLLM out.
FROM python:3.11-slim-bookworm

# build-essential: Triton compiles vLLM's kernels as it starts.
# wget: KubeRay's probes.
# openssh-client, rsync, sudo: the cluster launcher.
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      build-essential openssh-client redis-server rsync sudo wget \
 && rm -rf /var/lib/apt/lists/*

ARG PACKAGE=.[vllm]
WORKDIR /opt/ellm-rl
COPY constraints.txt pyproject.toml README.md LICENSE ./
COPY ellm ellm
COPY learner learner
COPY actors actors
COPY ellm_common ellm_common
COPY llm_service llm_service
COPY reward_service reward_service
# boto3: the cluster launcher's autoscaler on AWS.
RUN pip install --no-cache-dir --constraint constraints.txt "$PACKAGE" boto3

# NVIDIA's runtime mounts the driver only for an image that asks. GKE mounts it in /usr/local/nvidia.
ENV NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib:/usr/local/nvidia/lib64 \
    PATH=/usr/local/nvidia/bin:$PATH
ENV RAY_USAGE_STATS_ENABLED=0
WORKDIR /root
CMD ["ellm", "--help"]
