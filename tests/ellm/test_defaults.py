"""The default settings, the presets that depart from them, and the names that the manual shows."""

import re

import numpy as np
import pytest

import ellm
from actors.envs.settings import EnvSettings
from ellm.cli import main
from ellm.config.fields import FIELDS, SECTIONS
from ellm.config.loading import PRESETS
from ellm.envs.crafter.actions import PAPER_ACTIONS
from tests.helpers.loops import always, rollout
from tests.helpers.servers import ROOT

MANUAL = "\n".join(each.read_text() for each in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])


def test_the_defaults_are_the_tuned_settings():
    settings = ellm.load_settings()
    assert settings == ellm.load_settings(preset="tuned")
    assert (settings.env.success, settings.llm.dtype) == ("strict", "auto")
    assert (settings.learner.grid, settings.reward.repeats) == (True, 5)


def test_another_environment_gets_the_same_learner_without_crafters_verbs():
    crafter, other = (ellm.load_settings({"env.name": each}) for each in ("crafter", "mine:Mine"))
    assert other.learner == crafter.learner
    assert (crafter.reward.once, other.reward.once) == (("make *", "place *", "sleep"), ())


def test_the_paper_preset_has_the_papers_reward_and_dqn():
    settings = ellm.load_settings(preset="paper")
    reward, learner = settings.reward, settings.learner
    assert (settings.env.success, reward.rarity, reward.repeats) == ("loose", 0, 0)
    assert (learner.double, learner.gap, learner.epsilon_goals, learner.blocks) == (True, 0, 0, 0)


@pytest.mark.parametrize("preset", PRESETS)
def test_no_preset_asks_the_default_model_for_open_goals(preset):
    assert ellm.load_settings(preset=preset).goals.strategy != "open"


@pytest.mark.parametrize("success", ["loose", "always"])
def test_an_attempt_that_is_paid_has_not_reached_its_goal(success):
    actor = rollout(q=always("drink grass"), env=EnvSettings(success=success))
    fragment = actor.fragment(0, 8)
    assert fragment.rows.rewards.all()
    assert not fragment.goal_counts.reached


def test_an_order_is_done_only_when_it_has_had_its_effect(tmp_path):
    given = {"method": "everything", "env.success": "loose", "serial": True, "eval.episodes": 1}
    run = ellm.pretrain(overrides=given, steps=3000, out=tmp_path / "run", progress=False)
    with ellm.load_agent(run) as agent, agent.make_env() as env:
        agent.known_goals = ["drink grass", "chop grass"]
        state, saplings = env.reset(seed=0), 0
        for name in ["drink grass"] * 3 + ["chop grass"] * 40:
            agent.players(1)[0]._policy = always(name)
            action = agent.act(*state, goals=agent.known_goals, epsilon=0)
            assert agent.achieved == ["chop grass"][:saplings]
            observation, *_, info = env.step(action)
            state, saplings = (observation, info), info["achievements"]["collect_sapling"]
            assert action == PAPER_ACTIONS.index(name)
        assert np.all(saplings)


def test_every_python_name_in_the_manual_exists():
    names = {*re.findall(r"(?<![\w/.-])ellm\.(\w+)\b(?![./]\w)", MANUAL)} - {"environments"}
    assert len(names) > 30
    assert {name for name in names if not hasattr(ellm, name)} == set()


def test_every_setting_and_preset_in_the_manual_exists():
    dotted = rf"(?:`|--set )((?:{'|'.join(SECTIONS)})\.\w+)(?=[`=])"
    keys = {e for e in re.findall(dotted, MANUAL) if not e.endswith((".json", ".sqlite"))}
    assert len(keys) > 100
    assert keys - FIELDS.keys() == set()
    assert {*re.findall(r"--preset ([a-z]+)", MANUAL)} <= PRESETS.keys()


def test_every_command_and_flag_in_the_manual_exists(capsys):
    command = r"(?:^|`|scripts/|&& )ellm ((?:cache |captioner |housekeep )?[a-z]+)([^`#&\n]*)"
    flags = {}
    for name, rest in re.findall(command, MANUAL, re.MULTILINE):
        flags.setdefault(name, set()).update(re.findall(r"--[a-z-]+", rest))
    assert len(flags) > 25
    for name, used in flags.items():
        assert main([*name.split(), "--help"]) == 0
        assert used - {*re.findall(r"--[a-z-]+", capsys.readouterr().out)} == set(), name
