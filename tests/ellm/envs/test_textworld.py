"""TextWorld-Express, on the real package."""

import gc
import json
from pathlib import Path

import numpy as np
import psutil
import pytest
import textworld_express

import ellm
from actors.envs.registry import load_environment
from ellm.envs.textworld.game import Game
from ellm.envs.textworld.java import Java

pytestmark = pytest.mark.xdist_group("textworld")


def made(**overrides):
    return load_environment(ellm.load_settings(preset="twc", overrides=overrides).env)


def javas():
    return [each for each in psutil.Process().children(recursive=True) if each.name() == "java"]


def test_success_is_the_share_of_objects_where_the_package_says_they_belong():
    folder = Path(textworld_express.__file__).parent
    objects = json.loads((folder / "twc_objects.folds.json").read_text())["test"]
    places = {each["name"]: each["locations"] for each in objects.values()}
    rng, shares = np.random.default_rng(0), set()
    with made().make() as env:
        for seed in range(30):
            (_, info), where, ended, steps = env.reset(seed=seed), {}, False, 0
            while not ended:
                command = str(rng.choice(info["commands"]))
                verb, _, rest = command.partition(" ")
                thing, _, place = rest.rpartition(" in ") if verb == "put" else (rest, "", "")
                where[thing] = place.replace(" ", "") in [
                    e.replace(" ", "") for e in places.get(thing, ())
                ]
                _, _, won, cut_off, info = env.step(command)
                ended, steps = won or cut_off, steps + 1
                assert info["success"] == pytest.approx(sum(where.values()) / 3), where
            assert steps == 20 or info["success"] == 1
            shares.add(info["success"])
    assert len(shares) >= 3


def test_games_share_one_java_on_loopback_but_not_their_state_and_it_ends_with_them():
    gc.collect()
    environment = made()
    with environment.make() as first, environment.make() as second:
        start, info = first.reset(seed=1)
        assert second.reset(seed=2)[0] != start
        take = next(each for each in info["commands"] if each.startswith("take"))
        assert first.step(take)[4]["answer"] == f"You take the {take.removeprefix('take ')}."
        assert second.reset(seed=1)[0] == start
        [java] = javas()
        assert {each.laddr.ip.removeprefix("::ffff:") for each in java.net_connections()} == {
            "127.0.0.1"
        }
    assert not javas()


@pytest.mark.parametrize("game", ["twc", "cookingworld", "coin", "arithmetic", "simonsays"])
def test_each_game_has_captions_that_tell_no_score(game):
    found = ellm.check_environment(env="textworld", overrides={"env.variant": game}, steps=150)
    assert found["warnings"] == []
    assert "score" not in " ".join([*found["transition_captions"], *found["commonest_states"]])


@pytest.mark.parametrize("overrides", [{"env.variant": "zork"}, {"env.parameters": "rooms=3"}])
def test_a_wrong_game_or_parameter_is_named(overrides):
    with pytest.raises(ellm.InputError, match=r"zork|rooms"):
        ellm.check_environment(preset="twc", overrides=overrides)


def test_without_java_it_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    with pytest.raises(ellm.InputError, match="apt install default-jre-headless"):
        Java()


def test_a_run_records_the_games_version_and_plays_another_fold(tmp_path):
    overrides = {
        "method": "game",
        "serial": True,
        "eval.episodes": 4,
        "learner.samples_per_insert": 2,
    }
    run = ellm.pretrain(preset="twc", steps=600, overrides=overrides, out=tmp_path / "run")
    packages = json.loads((run.path / "run.json").read_text())["packages"]
    assert packages["textworld_express"] == textworld_express.__version__
    assert 0 <= ellm.evaluate(run.path, overrides={"env.fold": "dev"})["success_rate"] <= 1


@pytest.mark.extended
def test_the_learner_plays_twc_on_ray(tmp_path):
    overrides = {"method": "game", "env.fold": "train"}
    run = ellm.pretrain(preset="twc", steps="60k", overrides=overrides, out=tmp_path / "run")
    assert run.summary["success_rate"] > 0.5  # random play has 0.15


def test_a_seed_that_makes_no_game_gives_another():
    parameters = "numLocations=1,numItemsToPutAway=3,includeDoors=0,limitInventorySize=0"
    with Game("twc", parameters, "dev", 20) as game:
        assert game.reset(seed=370263455)[1]["commands"]
