"""Jobs and `--address` on a head and worker nodes. Their GPUs exist in Ray's accounts only."""

import json
import re
import sys
import time
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

import ellm
from ellm.cluster.placement import assign_gpus
from ellm.monitoring.prometheus import GAUGES
from learner.checkpoint import load_checkpoint
from tests.examples.test_examples import OPTIONS, PARTS
from tests.helpers.browser import text, until
from tests.helpers.clusters import PLAIN_REWARDS, Cluster
from tests.helpers.fakes import SMALL_MODEL
from tests.helpers.networks import Network
from tests.helpers.processes import Command, assignments, free_port
from tests.helpers.runs import (
    check_logs,
    check_rewards,
    download,
    rows,
    saved_steps,
    status,
    summary,
)
from tests.helpers.servers import ROOT, prometheus_server, redis_server

PASSWORD = "hunter2"
QUICK = {"actors.count": 1, "actors.envs": 16, "eval.episodes": 2, "dashboard.port": 0}
QUICK |= {"learner.learning_starts": 1000, "output.log_every": 1000}
QUICK_ROOMS = QUICK | {"method": "everything", "steps": 2000}
QUICK |= PLAIN_REWARDS
DASHBOARD = json.loads((ROOT / "deploy" / "grafana" / "ellm.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]


@pytest.fixture
def cluster():
    download()
    with Cluster() as cluster:
        yield cluster


def prometheus(port, path, **query):
    with urlopen(f"http://127.0.0.1:{port}/api/v1/{path}?{urlencode(query)}") as response:
        return json.load(response)["data"]


class Job:
    """The `cluster` preset, on a head without CPUs and a worker node, with Redis over TCP."""

    def __init__(self, cluster, llm_server):
        self._cluster, self._redis_port = cluster, free_port()
        self.start_redis()
        cluster.start_head(ELLM_REDIS_PASSWORD=PASSWORD)
        self.add_worker()
        self._settings = QUICK | llm_server.settings
        self._settings |= {"cache.url": f"redis://127.0.0.1:{self._redis_port}"}
        self._settings |= {"output.checkpoint_seconds": 3, "learner.samples_per_insert": 0.5}

    def start_redis(self):
        server = redis_server(self._redis_port, PASSWORD, self._cluster.folder)
        self.redis = self._cluster.enter_context(server)

    def add_worker(self):
        self.worker = self._cluster.add_worker("--num-cpus=2", "--num-gpus=1")

    def submit(self, name):
        """The command that follows its log, and its run folder, once that has a checkpoint."""
        command = ["python", "-m", "ellm", "pretrain", "--preset", "cluster"]
        arguments = [f"--submission-id={name}", "--working-dir", ".", "--", *command]
        log = self._cluster.job("submit", *arguments, *assignments(self._settings))
        log.until(lambda: "Live page" in log.stdout)
        [folder] = (self._cluster.home / "ellm" / "runs").iterdir()
        return log.until(lambda: saved_steps(folder) > 3000), folder

    def stop(self, name, log, folder):
        self._cluster.job("stop", name).finish()
        log.finish()
        assert f"stopped on request\nerror: step {saved_steps(folder):,} is saved" in log.stdout


@pytest.mark.extended
def test_a_job_is_watched_outlives_redis_and_stops_with_a_checkpoint(cluster, llm_server, browser):
    setup, metrics_port = Job(cluster, llm_server), free_port()
    cluster.enter_context(prometheus_server(metrics_port, cluster))
    job, folder = setup.submit("only")
    for part in ("LearnerActor", "RewardActor", "GoalRunner"):
        assert setup.worker.descendants(f"ray::{part}")

    browser.get(re.search(r"Live page: (\S+)", job.stdout)[1])
    until(browser, "caption", lambda caption: caption.startswith("You see"))
    until(browser, "goals", lambda goals: "visit" in goals)
    before = text(browser, "progress")
    until(browser, "progress", before.__ne__)
    assert browser.get_log("browser") == []
    browser.get("about:blank")
    for query in QUERIES:
        query = query.replace("$run", folder.name)
        job.until(lambda query=query: prometheus(metrics_port, "query", query=query)["result"], 60)
    assert prometheus(metrics_port, "label/run/values") == [folder.name]

    setup.redis.kill()
    steps = status(folder)["steps"]
    job.until(lambda: status(folder)["steps"] > steps + 500)
    setup.start_redis()
    job.until(lambda: status(folder)["restarts"]["cache"] == 1)

    assert cluster.head.outside_addresses == setup.worker.outside_addresses == []
    setup.stop("only", job, folder)
    check_rewards(folder)
    written = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    assert not any(PASSWORD.encode() in each for each in [*written, job.stdout.encode()])


@pytest.mark.extended
def test_a_job_outlives_its_gpu_node_and_resumes_when_resubmitted(
    cluster, llm_server, record_property
):
    setup = Job(cluster, llm_server)
    job, folder = setup.submit("first")
    setup.worker.kill()
    killed, steps = time.monotonic(), status(folder)["steps"]
    setup.add_worker()
    job.until(lambda: status(folder)["restarts"]["learner"] == 1)
    job.until(lambda: status(folder)["state"] == "training" and status(folder)["steps_per_second"])
    record_property(
        "seconds to recover from killing the GPU node", round(time.monotonic() - killed)
    )
    job.until(lambda: status(folder)["steps"] > steps)
    setup.stop("first", job, folder)

    stopped = saved_steps(folder)
    job, _ = setup.submit("second")
    job.until(lambda: status(folder)["steps"] > stopped + 500)
    assert f"Resuming from step {stopped:,}" in job.stdout
    setup.stop("second", job, folder)
    logged = [row["steps"] for row in rows(folder / "metrics.jsonl")]
    assert logged == sorted(set(logged))
    check_rewards(folder)


@pytest.mark.extended
def test_an_address_needs_no_shared_disk_and_mistakes_are_told_at_once(cluster, llm_server):
    folder = cluster.folder / "run"
    cluster.start_head()
    settings = QUICK | llm_server.settings
    settings |= {"cache.dir": cluster.folder, "reward.gpus": 0.5, "steps": 2000}
    arguments = ["pretrain", "--preset", "smoke", "--out", folder, *assignments(settings)]
    errors = cluster.ellm(*arguments).finish(2).stderr
    assert "needs 1 CPU and 0.5 GPU (by reward.gpus, actors.count); the cluster has 0 CPU" in errors
    assert "wants its token" in cluster.ellm(*arguments, RAY_AUTH_TOKEN="wrong").finish(2).stderr
    assert not folder.exists()

    run = cluster.ellm(*arguments, "--set", "cluster.wait_seconds=200")
    run.until(lambda: "Waiting up to" in run.stderr)
    worker = cluster.add_worker("--num-cpus=1", "--num-gpus=1")
    run.until(
        lambda: (
            cluster.head.descendants("ray::CacheActor") and worker.descendants("ray::GoalRunner")
        )
    )
    run.finish()
    check_logs(folder)
    cached = ellm.cache_stats(overrides={"cache.dir": cluster.folder})
    assert cached["entries"] == summary(folder)["llm_queries"] > 0
    assert "without the goal cache" not in run.stderr


@pytest.mark.extended
def test_a_run_outlives_the_node_of_its_actors_but_not_for_ever(
    cluster, llm_server, record_property
):
    folder = cluster.folder / "run"
    cluster.start_head()
    worker = cluster.add_worker("--num-cpus=1")
    settings = QUICK | llm_server.settings | {"cache.dir": cluster.folder}
    run = cluster.ellm(
        "pretrain", "--out", folder, *assignments(settings | {"cluster.patience_seconds": 75})
    )
    run.until(lambda: status(folder)["steps"] > 2000)
    worker.kill()
    killed, worker = time.monotonic(), cluster.add_worker("--num-cpus=1")
    run.until(lambda: status(folder)["restarts"]["actors"] == 1)
    steps = status(folder)["steps"]
    run.until(lambda: status(folder)["steps"] > steps + 300)
    record_property(
        "seconds to recover from killing the actors' node", round(time.monotonic() - killed)
    )
    worker.kill()
    assert "every rollout actor has been down" in run.finish(1).stderr
    assert saved_steps(folder) > steps
    check_rewards(folder)


@pytest.mark.extended
def test_an_autoscaler_is_waited_for_visibly(cluster):
    cluster.start_autoscaling_head(CPU=1)
    folder = cluster.folder / "run"
    run = cluster.ellm("pretrain", "--preset", "smoke", "--set", "method=random", "--out", folder)
    assert "for the autoscaler: the run needs 1 CPU" in run.finish().stderr
    assert summary(folder)["steps"] == 10_000


@pytest.mark.extended
@pytest.mark.parametrize(("gpus", "share"), [(1, 0.8), (0, 0)])
def test_the_llm_gets_a_gpu_that_the_autoscaler_has_yet_to_add(cluster, gpus, share):
    cluster.start_autoscaling_head(CPU=1, GPU=gpus)
    script = (
        f"import ellm, ray; ray.init('{cluster.address}')\n"
        "import ellm.run.ray_services as services\n"
        "settings = ellm.load_settings(overrides={'actors.count': 1})\n"
        "print('share', services._place(settings).llm.gpus)"
    )
    with Command("-c", script, program=[sys.executable], env=cluster.env) as run:
        assert f"share {share}\n" in run.finish().stdout
        assert "does not say" not in run.stderr


@pytest.mark.extended
@pytest.mark.skipif(not Network.allowed(), reason="needs the right to make network namespaces")
def test_a_run_on_three_hosts_outlives_one_of_them():
    download(SMALL_MODEL)
    with Network() as network:
        head = network.start_ray(1, "--num-cpus=0")
        folder = network.folder / "run"
        workers = [network.start_ray(host, "--num-cpus=1") for host in (2, 3)]
        settings = QUICK | {"actors.count": 2, "actors.cpus": 0.5, "cache.dir": network.folder}
        given = ["--preset", "smoke", "--steps", "10M", *assignments(settings), "--out", folder]
        run = network.ellm("pretrain", *given)
        run.until(lambda: status(folder)["steps"] > 3000, 600)
        assert not head.descendants("GoalRunner")
        max(workers, key=lambda each: len(each.descendants("GoalRunner"))).kill()
        run.until(lambda: status(folder)["restarts"]["actors"] > 0)
        run.until(lambda: all(status(folder)["actor_steps_per_second"].values()))
        steps = status(folder)["steps"]
        run.until(lambda: status(folder)["steps"] > steps + 1000)
        run.process.terminate()
        run.finish(1)
        assert saved_steps(folder) > steps
        assert status(folder)["llm_queries"] > 0
        check_rewards(folder)


@pytest.mark.parametrize(
    ("address", "problem"),
    [
        ("127.0.0.1:{}", "no Ray cluster answers"),
        ("head", "HOST:PORT"),
        ("http://127.0.0.1:{}", "job submit"),
    ],
)
def test_a_wrong_address_is_explained(tmp_path, address, problem):
    with pytest.raises(ellm.InputError, match=problem):
        ellm.pretrain(
            overrides={"method": "random"}, address=address.format(free_port()), out=tmp_path
        )
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("overrides", "present", "expected"),
    [
        ({}, 0, (0, 0)),
        ({}, 1, (0.8, 0.1)),
        ({"learner.gpus": 0.2}, 1, (0.8, 0)),
        ({"llm.gpus": 2, "llm.tensor_parallel": 2}, 3, (2, 0.1)),
        ({"llm.gpus": 1, "llm.backend": "none", "reward.gpus": 0.5}, 0, (0, 0.5)),
        ({"method": "random", "reward.gpus": 1}, 1, (0, 0)),
    ],
)
def test_gpus_go_to_those_that_can_use_them(overrides, present, expected):
    placed = assign_gpus(ellm.load_settings(overrides=overrides), present)
    assert (placed.llm.gpus, placed.reward.gpus) == expected


def test_the_grafana_dashboard_draws_every_gauge():
    assert {re.search(r"ray_ellm_(\w+)", query)[1] for query in QUERIES} == set(GAUGES)


@pytest.mark.extended
def test_a_users_environment_reaches_the_nodes_of_a_job_and_of_an_address(cluster):
    cluster.start_head()
    cluster.add_worker("--num-cpus=1")
    given = assignments(QUICK_ROOMS)
    pretrain, examples = ["pretrain", "minigrid.yaml", *given, "--out"], ROOT / "examples"
    job = ["--working-dir", ".", "--", "python", "-m", "ellm", *pretrain, cluster.folder / "job"]
    cluster.job("submit", *job, cwd=examples).finish()
    cluster.ellm(*pretrain, cluster.folder / "joined", cwd=examples).finish()
    for name in ("job", "joined"):
        assert "pick up the key" in summary(cluster.folder / name)["success_rates"]
        assert any(row["reward_per_step"] for row in rows(cluster.folder / name / "metrics.jsonl"))


@pytest.mark.extended
def test_a_users_parts_reach_the_nodes_of_an_address(cluster):
    download(OPTIONS["llm.model"])
    cluster.start_head()
    cluster.add_worker("--num-cpus=1")
    given = QUICK | PARTS | OPTIONS | {"steps": 1500, "cache.dir": cluster.folder / "cache"}
    out = cluster.folder / "run"
    cluster.ellm("pretrain", *assignments(given), "--out", out, cwd=ROOT / "examples").finish()
    arrays = load_checkpoint(out / "checkpoints").arrays
    assert summary(out)["llm_queries"] > 0
    assert "online.blocks.2.2.weight" in arrays["learner"]
    assert arrays["bonus"]["bonus.counts"].shape == (32,)
    assert 0.25 in arrays["replay"]["rewards"]


@pytest.mark.extended
def test_stock_rllibs_runners_share_the_jobs_llm_actor_redis_and_reward_actor(cluster):
    download(SMALL_MODEL)
    cluster.start_head()
    worker, cache = cluster.add_worker("--num-cpus=2"), cluster.folder / "cache"
    script = ["python", "wrap_rllib_ppo.py", f"llm.model={SMALL_MODEL}", f"cache.dir={cache}"]
    job = cluster.job("submit", "--working-dir", ".", "--", *script, cwd=ROOT / "examples")

    def running(name):
        return len(cluster.head.descendants(name) + worker.descendants(name))

    job.until(lambda: running("ray::RewardActor") and running("ray::SingleAgent") == 2)
    assert [running(each) for each in ("ray::LLMActor", "ray::RewardActor", "redis")] == [1, 1, 1]
    assert float(re.search(r"ELLM pays it (-?[\d.]+)", job.finish().stdout)[1]) > 0
    assert cluster.head.outside_addresses == worker.outside_addresses == []


TWO_RUNNERS = """
import os, sys, time, ellm, ray
from chores import Chores, Flat

GIVEN = {"llm.model": sys.argv[1], "cache.dir": sys.argv[2]}

@ray.remote(num_cpus=0)
class Runner:
    def __init__(self):
        self.env = ellm.wrap(Flat(), environment=Chores, overrides=GIVEN)

    def play(self, steps):
        self.env.reset()
        for _ in range(steps):
            if any(self.env.step(self.env.action_space.sample())[2:4]):
                self.env.reset()
        return steps

ray.init(address="auto")
first = Runner.remote()
ray.get(first.play.remote(1))
second = Runner.remote()
ray.get(second.play.remote(1))
ray.kill(first)
time.sleep(5)
print("played", ray.get(second.play.remote(3000)), flush=True)
os._exit(1)
"""


@pytest.mark.extended
def test_the_jobs_models_outlive_the_runner_that_started_them_but_not_the_job(cluster):
    download(SMALL_MODEL)
    cluster.start_head()
    worker = cluster.add_worker("--num-cpus=1")
    script = cluster.folder / "two_runners.py"
    script.write_text(TWO_RUNNERS)
    command = ["python", script, SMALL_MODEL, cluster.folder / "cache"]
    job = cluster.job("submit", "--working-dir", ".", "--", *command, cwd=ROOT / "examples")

    def running():
        names = "ray::HubActor", "ray::LLMActor", "ray::RewardActor", "redis"
        return [len(cluster.head.descendants(e) + worker.descendants(e)) for e in names]

    job.until(lambda: running() == [1, 1, 1, 1])
    assert "played 3000" in job.finish(1).stdout
    worker.until(lambda: running() == [0, 0, 0, 0], 60)
