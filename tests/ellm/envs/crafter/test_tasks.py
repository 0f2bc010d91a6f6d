"""Each downstream task is played by a script, as are the near misses that must not pay."""

import numpy as np
import pytest

from actors.envs.registry import create_envs, load_environment
from actors.envs.settings import TASK, EnvSettings
from actors.fragment import Kind
from ellm.envs.crafter.actions import PAPER_ACTIONS
from learner.dqn.frozen import FrozenPolicy
from tests.helpers.loops import CRAFTER, EVERYONE, always, rollout, spec, trained
from tests.helpers.worlds import ONE, Pair

TREE, SAPLING = ("tree", "chop tree"), ("grass", "chop grass")
TABLE, PLANT = ("sand", "place crafting table"), ("grass", "place plant")
PICKAXE, SWORD = ("table", "make wood pickaxe"), ("table", "make wood sword")
STONE, UP = ("stone", "mine stone"), (None, "move up")
TURN = [(None, "move left"), (None, "move right")]


class Stage:
    """A world of sand, in which a script puts a thing before the player, and then acts."""

    def __init__(self, task, rules="paper", **inventory):
        self.pair = Pair(rules).blank("sand", **inventory).share()
        self.envs = create_envs(EnvSettings(rules=rules, success="strict"), 1, task)
        getattr(self.envs, "envs", self.envs).engine = self.pair.fast
        self.rewards, self.shown = [], []

    def play(self, *script):
        for thing, action in script:
            player = self.pair.world["entities"][1]
            self.pair.at = int(player["x"]), int(player["y"])
            if thing:
                self.pair.put(thing)
            self.shown.append(list(np.array(PAPER_ACTIONS)[self.envs.subgoals(ONE)[0]]))
            while not self._step(action) and action == "chop grass":  # one in ten has a sapling
                self.pair.world["time"] = 0
        return self

    def _step(self, action):
        self.pair.world["inventory"][:4] = 9
        self.last = self.envs.step(ONE, np.array([PAPER_ACTIONS.index(action)]))
        self.rewards.append(self.last.rewards[0])
        return self.last.captions[0]


SOLUTIONS = {
    "place_crafting_table": [TREE, TABLE],
    "attack_cow": [("cow", "attack cow")],
    "make_wood_sword": [TREE, TREE, TABLE, SWORD],
    "mine_stone": [TREE, TREE, TABLE, PICKAXE, STONE],
    "deforestation": [TREE] * 5,
    "plant_row": [SAPLING, PLANT, UP, *TURN, SAPLING, PLANT],
    "gardening": [SAPLING, TREE, PLANT],
}


def test_every_task_is_here():
    assert [*SOLUTIONS, "game_score"] == list(CRAFTER.tasks)
    assert [*SOLUTIONS, "game_score", "rearrange"] == list(TASK.built_in)


@pytest.mark.parametrize("task", SOLUTIONS)
def test_the_subgoals_solve_it_and_only_the_last_pays(task):
    stage = Stage(task).play(*SOLUTIONS[task])
    assert (sum(stage.rewards), stage.rewards[-1], stage.last.terminated[0]) == (1, 1, True)
    assert stage.envs.episodes(ONE)[0]["success"] == 1
    for (thing, action), shown in zip(SOLUTIONS[task], stage.shown, strict=True):
        assert action in shown or thing is None
        assert len(shown) <= 2  # a goal and its alias


@pytest.mark.parametrize(
    ("task", "script"),
    [
        ("place_crafting_table", [TABLE]),
        ("place_crafting_table", [TREE, ("water", "place crafting table")]),
        ("place_crafting_table", [("table", "place crafting table")]),
        ("attack_cow", [("cow", "chop cow")]),
        ("attack_cow", [("zombie", "attack cow"), (None, "attack zombie")]),
        ("make_wood_sword", [TREE, TABLE, SWORD]),
        ("make_wood_sword", [TREE, TREE, ("sand", "make wood sword"), TABLE, PICKAXE]),
        ("mine_stone", [STONE]),
        (
            "mine_stone",
            [TREE, TREE, TABLE, PICKAXE, ("stone", "chop stone"), ("coal", "mine coal")],
        ),
        ("deforestation", [*[TREE] * 4, ("tree", "mine tree"), ("grass", "chop tree")]),
        ("plant_row", [SAPLING, SAPLING, PLANT, PLANT]),
        ("plant_row", [SAPLING, PLANT, UP, UP, *TURN, SAPLING, PLANT]),
        ("plant_row", [SAPLING, PLANT, UP, *TURN, PLANT]),
        ("gardening", [TREE, SAPLING, PLANT]),
        ("gardening", [SAPLING, PLANT, UP, *TURN, TREE]),
    ],
)
def test_a_near_miss_pays_nothing(task, script):
    stage = Stage(task).play(*script)
    assert not any(stage.rewards)
    assert (stage.last.terminated[0], stage.envs.episodes(ONE)[0]["success"]) == (False, 0)


@pytest.mark.parametrize("dx", [0, 1, 2])
@pytest.mark.parametrize("dy", [-1, 0, 1])
def test_a_row_is_in_any_direction_but_a_diagonal(dx, dy):
    stage = Stage("plant_row", sapling=1)
    stage.pair.put("plant", dx, dy)
    beside = abs(dx - 1) + abs(dy) == 1 and (dx, dy) != (0, 0)
    assert sum(stage.play((None, "do nothing"), PLANT).rewards) == beside


def test_the_game_score_is_crafters_own_reward_without_subgoals():
    stage = Stage("game_score").play(TREE, TREE, TABLE)
    assert (stage.rewards, stage.shown, stage.last.terminated[0]) == ([1, 0, 1], [[]] * 3, False)
    assert "success" not in stage.envs.episodes(ONE)[0]


def test_stock_rules_ask_for_the_wood_that_they_need():
    stock = load_environment(EnvSettings(rules="stock"))
    assert TASK.create("make_wood_sword", {}, stock).subgoals.count("chop tree") == 3


def test_a_goal_conditioned_agent_is_shown_the_subgoal_and_success_is_terminal():
    seen = []

    def q(inputs):
        seen.append(inputs["matches"])
        return always("chop tree")(inputs)

    loop = rollout("ellm", q=q, task="deforestation").loop
    loop.actor.policy.epsilon = 0
    world = loop.envs.engine.worlds[0]
    world["achievements"][6], world["material"][32, 33] = 4, 6  # collect_wood; a tree
    rows = loop.step(EVERYONE)
    assert seen[0].nonzero()[:, 1].tolist() == [PAPER_ACTIONS.index("chop tree")] * 8
    assert (rows.rewards.tolist(), rows.kinds[0]) == ([1] + [0] * 7, Kind.TERMINAL)


@pytest.mark.parametrize("epsilon", [1.0, 0.4])
def test_the_guide_picks_half_of_the_exploratory_actions(epsilon):
    run = rollout(q=always("move up"), task="mine_stone", guide=always("do nothing"))
    actions = np.concatenate([run.fragment(epsilon, 10**6).rows.actions for _ in range(20)])
    shares = np.bincount(actions) / len(actions)
    assert shares[[0, 3]] == pytest.approx([epsilon / 2, 1 - epsilon], abs=0.035)


def test_a_guided_agent_waits_for_its_first_reward():
    idle = trained(900, rollout=spec("ellm", task="mine_stone", guide=always("do nothing")))
    assert (idle.progress.updates, idle.epsilon) == (0, 1)
    guided = spec("ellm", task="game_score", guide=always("chop grass"))
    trainer = trained(900, rollout=guided, learning_starts=0, epsilon_fraction=1.0)
    learning = 900 - trainer.progress.first_reward_at
    assert 0 < learning < 900
    assert trainer.progress.updates == learning * 4 // 32
    assert trainer.epsilon == pytest.approx(1 - 0.95 * learning / 900)


def test_fine_tuning_starts_from_the_weights_alone():
    policy = FrozenPolicy.from_checkpoint(trained(400).checkpoint())
    trainer = trained(50, seed=1, rollout=spec("oracle", task="attack_cow"), initial=policy)
    arrays = trainer.learner.export()
    for name, weight in policy.weights.items():
        np.testing.assert_equal([arrays[f"online.{name}"], arrays[f"target.{name}"]], [weight] * 2)
    assert not any(name.startswith("adam") for name in arrays)
    assert len(trainer.memory.replay) == 50
