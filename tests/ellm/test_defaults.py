"""The default settings, and the presets that depart from them."""

import numpy as np
import pytest

import ellm
from actors.envs.settings import EnvSettings
from ellm.config.loading import PRESETS
from ellm.envs.crafter.actions import PAPER_ACTIONS
from tests.helpers.loops import always, rollout


def test_the_defaults_are_the_tuned_settings():
    settings = ellm.load_settings()
    assert settings == ellm.load_settings(preset="tuned")
    assert (settings.env.success, settings.llm.dtype) == ("strict", "auto")
    assert (settings.learner.grid, settings.reward.repeats) == (True, 5)


def test_another_environment_gets_the_same_learner_and_none_gets_crafters_verbs():
    crafter, other = (ellm.load_settings({"env.name": each}) for each in ("crafter", "mine:Mine"))
    assert other.learner == crafter.learner
    assert (crafter.reward.once, other.reward.once) == ((), ())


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
    assert not fragment.record.goal_counts.reached


def test_an_order_is_done_only_when_it_has_had_its_effect(tmp_path):
    given = {"method": "everything", "env.success": "loose", "serial": True, "eval.episodes": 1}
    run = ellm.pretrain(overrides=given, steps=3000, out=tmp_path / "run", progress=False)
    with ellm.load_agent(run) as agent, agent.make_env() as env:
        agent.known_goals = ["drink grass", "chop grass"]
        state, saplings = env.reset(seed=0), 0
        for name in ["drink grass"] * 3 + ["chop grass"] * 40:
            agent.players(1)[0]._policy = policy = always(name)
            policy.takes_orders = False
            action = agent.act(*state, goals=agent.known_goals, epsilon=0)
            assert agent.achieved == ["chop grass"][:saplings]
            observation, *_, info = env.step(action)
            state, saplings = (observation, info), info["achievements"]["collect_sapling"]
            assert action == PAPER_ACTIONS.index(name)
        assert np.all(saplings)
