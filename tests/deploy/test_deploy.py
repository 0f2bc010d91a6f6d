"""What can be checked of `deploy/` without a cloud, Kubernetes or Docker."""

import json
import shlex
from pathlib import Path

import jsonschema
import kubernetes_validate
import pytest
import ray
import yaml

import ellm
from ellm.cluster.placement import assign_gpus, learner_demands, service_demands
from tests.helpers.servers import ROOT

DEPLOY = ROOT / "deploy"


def test_the_launcher_file_fits_rays_schema():
    schema = json.loads((Path(ray.__file__).parent / "autoscaler" / "ray-schema.json").read_text())
    config = yaml.safe_load((DEPLOY / "ray-cluster.yaml").read_text())
    assert list(jsonschema.Draft7Validator(schema).iter_errors(config)) == []
    assert all("ImageId" in e["node_config"] for e in config["available_node_types"].values())


@pytest.mark.parametrize("name", ["ray-cluster.yaml", "kuberay.yaml"])
def test_each_example_keeps_its_run_beyond_its_cluster(name):
    text = (DEPLOY / name).read_text()
    assert text.count("--out s3://") == text.count("-m ellm pretrain") == 1


def test_the_heads_runs_and_goal_cache_outlast_its_container():
    docker = yaml.safe_load((DEPLOY / "ray-cluster.yaml").read_text())["docker"]
    mounted = {option.partition(":")[2] for option in docker["head_run_options"]}
    assert mounted == {"/root/ellm", "/root/.cache/ellm"}


def test_the_pods_and_redis_fit_the_schemas_of_kubernetes():
    job, *others = yaml.safe_load_all((DEPLOY / "kuberay.yaml").read_text())
    cluster = job["spec"]["rayClusterSpec"]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}}
    pods = [pod | e["template"] for e in [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]]
    for each in [*pods, *others]:
        assert kubernetes_validate.validate(each, "1.37", strict=True) == "1.37"


def test_the_rayjob_names_its_redis_and_fits_its_own_cluster():
    job, service, _ = yaml.safe_load_all((DEPLOY / "kuberay.yaml").read_text())
    words = shlex.split(job["spec"]["entrypoint"])
    overrides = dict(word.split("=") for word in words if "=" in word)
    settings = ellm.load_settings(preset=words[words.index("--preset") + 1], overrides=overrides)
    assert settings.cache.url == f"redis://{service['metadata']['name']}:6379"
    assert job["spec"]["rayClusterSpec"]["rayVersion"] == ray.__version__
    placed = assign_gpus(settings, present=0)
    demands = service_demands(placed) + learner_demands(placed, placed.actors.count)
    for ours, theirs in (("CPU", "cpu"), ("GPU", "nvidia.com/gpu")):
        room = sum(
            group["maxReplicas"] * int(container["resources"]["limits"].get(theirs, 0))
            for group in job["spec"]["rayClusterSpec"]["workerGroupSpecs"]
            for container in group["template"]["spec"]["containers"]
        )
        assert 0 < round(sum(each.get(ours, 0) for _, each in demands), 4) <= room


def test_the_image_copies_every_package():
    lines = (DEPLOY / "Dockerfile").read_text().splitlines()
    copied = {name for line in lines if line.startswith("COPY") for name in line.split()[1:-1]}
    packages = {path.parent.name for path in ROOT.glob("*/__init__.py")} - {"tests"}
    assert packages <= copied <= {path.name for path in ROOT.iterdir()}
    admitted = {each[1:] for each in (DEPLOY / "Dockerfile.dockerignore").read_text().split()}
    assert {"constraints.txt"} <= copied <= admitted
