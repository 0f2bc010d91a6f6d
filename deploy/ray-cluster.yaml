# An autoscaling cluster on AWS, for Ray's launcher. Put in your own Docker image and bucket, and
# the ImageId of a machine image with Docker and an NVIDIA driver for CUDA 13. This prints one:
#   aws ssm get-parameter --region us-west-2 --query Parameter.Value --output text --name \
#     /aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
# And then:
#   ray get-auth-token --generate >/dev/null
#   ray up deploy/ray-cluster.yaml
#   ray dashboard deploy/ray-cluster.yaml   # forwards port 8265; leave it running
#   RAY_AUTH_MODE=token ray job submit --working-dir . -- python -m ellm pretrain --preset cluster \
#     --out s3://YOUR-BUCKET/ellm/run-0
# The head's default role may use S3. Only the bucket outlasts `ray down`, which deletes the head's
# disk, with the goal cache; to keep that too, name a server in cache.url.
cluster_name: ellm
max_workers: 9
idle_timeout_minutes: 10

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false
auth:
  ssh_user: ubuntu

docker:
  image: YOUR-REGISTRY/ellm-rl:0.1.0
  container_name: ellm
  run_options: [--ulimit nofile=65536:65536]
  head_run_options:  # Ray removes a container that stops, so these are kept on the head's disk
    - --volume /home/ubuntu/ellm:/root/ellm  # runs that are given no bucket
    - --volume /home/ubuntu/ellm-cache:/root/.cache/ellm

file_mounts:
  ~/.ray/auth_token: ~/.ray/auth_token

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # the head has the driver alone
    node_config:
      InstanceType: m7i.xlarge
      ImageId: &machine ami-YOUR-IMAGE
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200}
  gpu:
    min_workers: 0
    max_workers: 1
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g6.2xlarge
      ImageId: *machine
      BlockDeviceMappings: *disk
  actors:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16}
    node_config:
      InstanceType: c7i.4xlarge
      ImageId: *machine
      BlockDeviceMappings: *disk
      InstanceMarketOptions: {MarketType: spot}  # a lost actor is replaced

setup_commands: []  # the image has everything
head_setup_commands: []
head_start_ray_commands:
  - ray stop
  - >-
    RAY_AUTH_MODE=token RAY_JOB_STOP_WAIT_TIME_S=120 RAY_health_check_period_ms=1000
    ray start --head --port=6379 --metrics-export-port=8080
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - RAY_AUTH_MODE=token ray start --address=$RAY_HEAD_IP:6379 --metrics-export-port=8080
