import json

import crafter
import pytest

import ellm
from ellm.cli import main
from ellm.envs.crafter.names import ACHIEVEMENTS


def episode(length=100, **counts):
    return json.dumps(
        {"length": length, "reward": 0}
        | {f"achievement_{name}": counts.get(name, 0) for name in ACHIEVEMENTS}
    )


def published(method, seed, xs=(10, 1_000_000, 1_000_001), **counts):
    """A run of a score file. As with parallel episodes, its lengths do not add up to `xs`."""
    columns = {f"achievement_{name}": counts.get(name, [0] * 3) for name in ACHIEVEMENTS}
    return {"method": method, "seed": str(seed), "xs": xs, "length": [5] * 3} | columns


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_score_file_is_cut_by_xs_and_scored_seed_by_seed(tmp_path, capsys, encoding):
    runs = [published("a", 0, wake_up=[2, 0, 1]), published("a", 1), published("b", 0)]
    path = tmp_path / "scores.json"
    path.write_text(json.dumps(runs, indent=1), encoding, newline="\r\n")
    methods = ellm.score(path)["methods"]
    assert methods["a"]["training_crafter_score"] == pytest.approx((51 ** (1 / 22) - 1) / 2)
    assert (methods["a"]["episodes"], methods["a"]["seeds"], methods["b"]["seeds"]) == (4, 2, 1)
    assert main(["score", str(path)]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 2
    path.write_text(json.dumps(runs[0]), encoding)
    assert ellm.score(path)["success_rates"]["wake_up"] == 50


def test_the_score_is_per_seed_and_then_averaged(tmp_path, capsys):
    first, second = tmp_path / "a.jsonl", tmp_path / "stats.jsonl"
    first.write_text(f"\ufeff{episode(wake_up=3, eat_cow=1)}\r\n\r\n{episode(wake_up=1)}\r\n")
    second.write_text(episode(), encoding="utf-16")
    assert main(["score", str(first), str(tmp_path), "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["training_crafter_score"] == pytest.approx(((101 * 51) ** (1 / 22) - 1) / 2)
    assert scores["achievements_per_episode"] == 0.75
    assert (scores["success_rates"]["wake_up"], scores["success_rates"]["eat_cow"]) == (50, 25)


def test_episodes_past_the_budget_are_left_out(tmp_path):
    path = tmp_path / "stats.jsonl"
    path.write_text(f"{episode(1_000_000)}\n{episode(1, wake_up=1)}\n")
    assert ellm.score(path)["achievements_per_episode"] == 0
    assert ellm.score(path, budget=2_000_000)["achievements_per_episode"] == 0.5


def test_reads_what_crafters_recorder_writes(tmp_path):
    env = crafter.Recorder(
        crafter.Env(length=5, seed=0), tmp_path, save_video=False, save_episode=False
    )
    env.reset()
    for _ in range(5):
        env.step(0)
    assert ellm.score(tmp_path)["success_rates"] == dict.fromkeys(ACHIEVEMENTS, 0)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "no episode"),
        (f"{episode()}\n{episode()[:50]}", "line 2: not JSON"),
        ("[1]", "line 1: not an episode"),
        ('{"length": 5}', "achievement_collect_coal is missing"),
        (episode(wake_up="yes"), "achievement_wake_up is 'yes'"),
        (episode(length=float("nan")), "length is nan"),
        ("[]", "holds no run"),
        (json.dumps([published("a", 0)])[:-9], "is not JSON"),
        (json.dumps([published("a", 0), {}]), "run 2: not a run"),
        (json.dumps([published(None, 0)]), "`method` must be a name"),
        (json.dumps([published("a", 0, wake_up=[1])]), "wake_up must be a list as long as xs"),
        (json.dumps([published("a", 0, xs=[1, None, 3])]), "run 1, episode 2: xs is None"),
        (json.dumps([published("a", 0, xs=[2e6] * 3)]), "no episode"),
        (json.dumps([published("a", 0)]).replace('"seed"', '"method"'), "method is given twice"),
        (episode().replace('"reward"', '"length"'), "length is given twice"),
        ('[{"xs": ' + "[" * 100_000, "nested too deeply"),
    ],
    ids=range(16),
)
def test_a_bad_file_is_explained(tmp_path, text, problem):
    (tmp_path / "stats.jsonl").write_text(text)
    with pytest.raises(ellm.InputError, match=problem):
        ellm.score(tmp_path)


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "stats.jsonl").open("wb") as sparse:
        sparse.truncate(2**32 + 1)
    with pytest.raises(ellm.InputError, match="larger than the limit of 4,294,967,296 bytes"):
        ellm.score(tmp_path)


def test_a_methods_name_is_one_however_it_is_padded(tmp_path):
    runs = [published(name, 0, wake_up=[1, 0, 1]) for name in ("PPO", " PPO ")]
    (tmp_path / "scores.json").write_text(json.dumps(runs))
    assert ellm.score(tmp_path / "scores.json")["methods"]["PPO"]["seeds"] == 2
