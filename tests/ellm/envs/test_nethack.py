"""MiniHack and NetHack, on the real packages."""

import shutil
import sys
import tempfile
from contextlib import closing

import gymnasium
import numpy as np
import pytest
import torch

import ellm
from actors.envs.registry import create_envs, load_environment

KEY_ROOM = "MiniHack-KeyRoom-S5-v0"
WAND = "MiniHack-WoD-Medium-Restricted-v0"
GAMES = [
    ("minihack", "MiniHack-KeyRoom-S15-v0"),
    ("minihack", WAND),
    ("minihack", "MiniHack-LavaCross-Levitate-Potion-Pickup-Restricted-v0"),
    ("nethack", "NetHackScore-v0"),
]


def settings(name, variant=None):
    return ellm.load_settings(overrides={"env.name": name, "env.variant": variant}).env


def game(name, variant=None):
    return closing(load_environment(settings(name, variant)).make())


def press(env, *names):
    return [env.step(env.action_names.index(name)) for name in names][-1]


def random_episode(env, seed, steps=400):
    env.reset(seed=seed)
    for action in np.random.default_rng(seed).integers(env.action_space.n, size=steps):
        yield action, (outcome := env.step(action))
        if outcome[2] or outcome[3]:
            return


@pytest.mark.parametrize(("name", "variant"), GAMES)
def test_a_seed_repeats_its_episode_whatever_runs_beside_it(name, variant, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    everyone, random = np.arange(3), np.random.default_rng(0)
    with closing(create_envs(settings(name, variant), 3)) as envs:
        assert isinstance(envs.observation_space, gymnasium.spaces.MultiDiscrete)
        envs.reset(everyone, np.array([1, 2, 1]) << 32)
        differed = False
        for _ in range(40):
            step = envs.step(everyone, np.full(3, random.integers(envs.action_count)))
            first, other, twin = envs.observe(everyone)
            assert (first == twin).all()
            assert step.captions[0] == step.captions[2]
            differed |= (first != other).any()
            if (step.terminated | step.truncated).any():
                break
        assert differed
        assert all(each.startswith("You see ") for each in envs.captions_for_llm(everyone))
        assert envs.picture(0).shape == (240, 240, 3)
    assert not list(tmp_path.iterdir())


def test_actions_have_plain_names():
    names = load_environment(settings("minihack")).action_names
    assert (names[0], names[4], *names[8:]) == ("move north", "move northeast", "pick up", "apply")
    names = load_environment(settings("nethack")).action_names
    assert len(set(names)) == 23
    assert {"run west", "go down", "kick", "eat"} < set(names)
    names = load_environment(settings("minihack", "MiniHack-Eat-v0")).action_names
    assert all(each.replace(" ", "").isalpha() and each.islower() for each in names)


def test_a_wand_is_seen_picked_up_and_zapped():
    with game("minihack", WAND) as env:
        assert env.reset(seed=0)[1]["caption"] == "You see a wand."
        assert press(env, "move east")[4]["caption"] == "You see a wand."  # it is underfoot
        info = press(env, "pick up")[4]
        assert info["caption"] == "You see nothing of note. You have a wand."
        assert info["message"].startswith("You pick up a")
        what, *_, info = press(env, "zap")
        assert info["message"] == "What do you want to zap?"
        where, *_, info = press(env, "fire")
        assert info["message"] == "In what direction?"
        assert (what != where).any()
        _, _, ended, _, info = press(env, "move north")
        assert ended
        assert "The death ray hits you!" in info["message"]


def test_a_question_that_stays_is_not_repeated_but_a_repeated_event_is():
    with game("minihack", WAND) as env:
        env.reset(seed=0)
        assert [press(env, "move north")[4]["message"] for _ in range(2)] == ["It's a wall."] * 2
        assert press(env, "move east", "move east")[4]["message"] == ""
        press(env, "move west", "pick up", "zap")
        assert press(env, "move north")[4]["message"] == "You don't have that object."


def test_key_room_plays_as_the_original_does_and_tells_of_the_unlocking():
    environment = load_environment(settings("minihack", KEY_ROOM))
    messages, endings = set(), set()
    with (
        closing(environment.make()) as env,
        closing(gymnasium.make(KEY_ROOM, fix_moon_phase=True).unwrapped) as original,
    ):
        for seed in range(40):
            original.seed(seed, seed, False)
            original.reset()
            for action, (symbols, reward, ended, cut_off, info) in random_episode(env, seed):
                assert original.step(action)[1:3] == (reward, ended or cut_off)
                messages.add(info["message"])
                state = ellm.State(symbols, info)
            endings.add((environment.judge_success(state), ended, cut_off))
            assert len(set(symbols[:81])) > 2  # the last state has its map, to bootstrap from
            if len(endings) == 2:
                break
    assert endings == {(1, True, False), (0, False, True)}
    assert "You succeed in unlocking the door." in messages
    assert not any("?" in each or "rumors" in each for each in messages)


def test_nethack_pays_its_score_and_no_penalty():
    with game("nethack") as env:
        rewards = [outcome[1] for _, outcome in random_episode(env, 0)]
    assert all(each >= 0 and each == int(each) for each in rewards)


@pytest.mark.parametrize("name", ["minihack", "nethack"])
def test_the_presets_network_sees_every_input(name):
    preset = ellm.load_settings(preset=name)
    with game(name, preset.env.variant) as env:
        symbols = torch.tensor(env.reset(seed=0)[0])[None]
        levels = env.observation_space.nvec.tolist()
    network = ellm.NetworkSpec(
        5,
        levels,
        embedding_inputs={"goals": 6},
        caption_actions=[2, None, 2],
        name=preset.learner.network,
    ).build()
    inputs = {"observations": symbols, "goals": torch.ones(1, 6), "matches": torch.ones(1, 3)}
    values = network(inputs)
    assert values.shape == (1, 5)
    values[0, 2].backward()
    assert all(each.grad.any() for each in network.parameters())


def test_the_network_refuses_other_symbols():
    name = ellm.load_settings(preset="nethack").learner.network
    with pytest.raises(ellm.InputError, match="nethack or minihack"):
        ellm.NetworkSpec(5, [3, 4], name=name).build()


@pytest.mark.parametrize("variant", ["MiniHack-Nowhere-v0", "NetHackScore-v0", "CartPole-v1"])
def test_a_wrong_variant_is_named(variant):
    with pytest.raises(ellm.InputError, match=f"env.variant: '{variant}'"):
        game("minihack", variant)


def test_a_game_that_cannot_be_seeded_is_refused():
    with pytest.raises(ellm.InputError, match="cannot be seeded"):
        game("nethack", "NetHackChallenge-v0")


def test_a_missing_package_names_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "nle", None)
    with pytest.raises(ellm.InputError, match="scripts/install-nethack"):
        game("nethack")


@pytest.mark.parametrize("variant", [KEY_ROOM, "MiniHack-Corridor-R2-v0"])
@pytest.mark.parametrize("moved", ["tempdir", "HACKDIR", "LIB_DIR", "PATH_DAT_DIR"])
def test_minihack_plays_its_own_level_whatever_its_paths_are_called(
    variant, moved, tmp_path, monkeypatch
):
    def played():
        with game("minihack", variant) as env:
            return [outcome[0].tolist() for _, outcome in random_episode(env, 3, 30)]

    expected, odd = played(), tmp_path / "my games, #1: [a]* $HOME 'é'"
    if moved == "tempdir":
        odd.mkdir()
        monkeypatch.setattr(tempfile, "tempdir", str(odd))
    else:
        base = sys.modules["minihack.base"]
        monkeypatch.setattr(base, moved, str(shutil.copytree(getattr(base, moved), odd / "lib")))
    monkeypatch.chdir(tmp_path)
    assert played() == expected


def test_a_level_that_does_not_compile_is_not_played_as_nethack():
    with game("minihack", KEY_ROOM) as env, pytest.raises(ellm.RunError, match="lev_comp says"):
        env._engine.update("MAZE: nonsense")
