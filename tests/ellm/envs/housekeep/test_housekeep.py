"""Housekeep's rules, captions and goals, on a flat of our own, and on the real ones if given."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

import ellm
from actors.envs.registry import create_envs
from actors.envs.settings import EnvSettings
from actors.settings import PolicySettings
from ellm.envs.housekeep import observation
from ellm.envs.housekeep.api import SCENES, TASKS
from ellm.envs.housekeep.captions import candidates
from ellm.envs.housekeep.files import read_episodes, scene_files
from ellm.envs.housekeep.flat import NOTHING, load_flat
from ellm.envs.housekeep.floor import CELL, lay_floor
from ellm.envs.housekeep.navmesh import read_navmesh
from ellm.envs.housekeep.state import DOWN, FORWARD, GRAB, LEFT, MAX_STEPS, RIGHT, TURNS, UP
from llm_service.settings import GoalSettings
from reward_service.settings import RewardSettings
from tests.helpers.flats import (
    CABINET,
    REAL_DATA,
    SHELF,
    TABLE,
    episode,
    needs_real_data,
    solution,
    write_scene,
)
from tests.helpers.loops import rollout

pytestmark = pytest.mark.xdist_group("housekeep")

ONLY = np.array([0])
PICK_MUG = [DOWN, DOWN, GRAB]
plays = st.lists(st.sampled_from([FORWARD, FORWARD, LEFT, RIGHT, UP, DOWN, GRAB]), max_size=150)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return EnvSettings(**write_scene(tmp_path_factory.mktemp("flat")))


class Robot:
    def __init__(self, settings, task=None, **pose):
        self.envs = create_envs(settings, 1, task)
        self.world = self.envs.simulator.worlds[0]
        self.go(**pose)

    def go(self, **pose):
        for name, value in pose.items():
            self.world[name] = value
        self.do(LEFT, RIGHT)  # to look about
        return self

    def do(self, *actions):
        self.steps = [self.envs.step(ONLY, np.array([action])) for action in actions]
        return [step.captions[0] for step in self.steps if step.captions[0]]

    @property
    def caption(self):
        return self.envs.captions_for_llm(ONLY)[0]

    @property
    def oracle(self):
        return np.array(self.envs.deeds)[self.envs.oracle(ONLY)[0]].tolist()


def test_a_step_is_a_quarter_metre_a_turn_twenty_degrees_and_the_pitch_has_limits(tiny):
    robot = Robot(tiny)
    robot.do(FORWARD, LEFT, FORWARD, *[UP] * 5)
    angle = np.radians(20)
    assert (robot.world["x"], robot.world["z"]) == pytest.approx(
        (1.5 - 0.25 * np.sin(angle), 1.75 - 0.25 * np.cos(angle))
    )
    assert robot.world["tilts"] == 3
    robot.do(*[DOWN] * 9, *[RIGHT] * 19)
    assert (robot.world["tilts"], robot.world["turns"]) == (-3, 0)


def test_the_agent_slides_along_an_obstacle(tiny):
    robot = Robot(tiny, z=1.01, turns=2)
    robot.do(FORWARD)
    assert robot.world["x"] == pytest.approx(1.5 - 0.25 * np.sin(np.radians(40)))
    assert robot.world["z"] == pytest.approx(1.0, abs=2 * CELL)


def test_a_grab_needs_the_pitch_and_three_metres(tiny):
    assert Robot(tiny).do(GRAB, DOWN, GRAB) == []
    assert Robot(tiny).do(*PICK_MUG) == ["pick up the coffee mug"]
    assert Robot(tiny, z=3.55).do(DOWN, GRAB) == ["pick up the coffee mug"]
    assert Robot(tiny, z=3.75).do(DOWN, GRAB) == []


def test_a_wall_hides_what_is_behind_it(tiny):
    robot = Robot(tiny, x=3.5, z=1.6, turns=3, tilts=-1)
    assert not robot.world["visible"].any()
    assert robot.do(GRAB) == []
    assert robot.go(x=2.6, z=1.15).world["visible"][0]


def test_nothing_goes_on_the_floor_a_window_or_a_full_receptacle(tiny):
    robot = Robot(tiny)
    robot.do(*PICK_MUG)
    assert robot.go(z=3.7, tilts=-3).do(GRAB) == []
    assert robot.go(z=2, turns=9, tilts=0).do(GRAB) == []
    cabinet = {"x": 0.42, "z": 1.6, "turns": 1, "tilts": 2}
    assert robot.go(**cabinet).do(GRAB) == ["place the coffee mug in the kitchen top cabinet"]
    assert robot.go(x=1.1, z=2, turns=0, tilts=-2).do(GRAB) == ["pick up the book"]
    assert robot.go(**cabinet).do(GRAB) == []
    assert robot.world["pieces"][:2].tolist() == [CABINET, NOTHING]


def test_the_caption_and_the_oracle_follow_what_is_seen_and_held(tiny):
    robot = Robot(tiny)
    assert robot.caption == (
        "You see the coffee mug on the kitchen table. You see the book on the kitchen table. "
        "Objects seen: coffee mug and book. "
        "Receptacles seen: kitchen table."
    )
    assert robot.oracle == ["pick up the coffee mug", "pick up the book"]
    robot.do(*PICK_MUG)
    assert robot.oracle == []  # its place has not been seen
    robot.go(x=0.42, z=1.6, turns=1, tilts=0).go(turns=9)
    assert robot.caption.startswith("You hold the coffee mug. Objects seen: coffee mug and book.")
    assert robot.oracle == ["place the coffee mug in the kitchen top cabinet"]


def test_candidates_are_to_pick_up_on_a_no_and_to_place_on_a_yes():
    names = ["kitchen sink", "hall rack", "attic box"]
    [pick] = candidates("You see a Fork on the kitchen sink. Objects seen: fork.", names)
    assert (pick.goal, pick.answer, len(pick.rivals)) == ("pick up the fork", False, 3)
    holding = "You see the cup on the hall rack. You hold the fork. Receptacles seen: "
    first, second = candidates(holding + "kitchen sink and hall rack.", names)
    assert (first.question, first.answer) == (pick.question, True)
    assert second.goal == "place the fork in the hall rack"


@given(plays, st.booleans())
def test_whatever_is_played_the_state_makes_sense(tiny, actions, start_holding):
    robot, layout = Robot(tiny, "rearrange"), load_flat(tiny).layout
    robot.do(*PICK_MUG * start_holding, *actions)
    world = robot.world
    cell = ((np.array([world["x"], world["z"]]) - layout.origin) / CELL).astype(int)
    assert layout.walkable[tuple(cell)]
    assert world["x"] < 6
    assert [piece == NOTHING for piece in world["pieces"][:2]] == [
        world["held"] == e for e in (0, 1)
    ]
    assert set(world["pieces"][:2]) <= {NOTHING, TABLE, CABINET, SHELF}
    assert robot.envs.observe(ONLY)[0] in robot.envs.observation_space
    paid = sum(step.rewards[0] for step in robot.steps)
    assert paid == 2 * robot.envs.episodes(ONLY)[0]["success"]
    goals = {each.goal for each in candidates(robot.caption, load_flat(tiny).receptacles)}
    assert set(robot.oracle) <= goals <= set(robot.envs.deeds)


def test_an_episode_ends_when_all_is_tidy_or_after_a_thousand_steps(tiny):
    robot = Robot(tiny, "rearrange")
    robot.do(*solution(load_flat(tiny)))
    assert [step.terminated[0] for step in robot.steps].index(True) == len(robot.steps) - 1
    assert [step.rewards[0] for step in robot.steps if step.captions[0]] == [0, 1, 0, 1]
    robot = Robot(tiny)
    robot.do(*solution(load_flat(tiny)))
    assert (robot.steps[-1].terminated[0], robot.steps[-1].truncated[0]) == (False, True)
    robot = Robot(tiny)
    robot.do(*[LEFT] * (MAX_STEPS - 2))
    assert [bool(step.truncated[0]) for step in robot.steps[-2:]] == [False, True]
    assert robot.envs.episodes(ONLY) == [{"length": MAX_STEPS, "reward": 0, "success": 0}]


def test_the_annotations_change_nothing_that_pretraining_sees(tiny, tmp_path):
    other = EnvSettings(**write_scene(tmp_path, episode(end_matrix=np.zeros((4, 3)).tolist())))
    robots = Robot(tiny), Robot(other)
    for action in solution(load_flat(tiny))[:-1]:
        one, two = (
            (e.do(action), e.caption, e.envs.observe(ONLY).tolist(), e.steps[0].rewards)
            for e in robots
        )
        assert one == two
        assert one[-1] is None


@pytest.mark.parametrize(("once", "expected"), [(True, [1, 1, 0, 0]), (False, [1, 1, 1, 1])])
def test_an_object_pays_for_one_pick_and_one_placement(tiny, once, expected):
    loop = rollout("novelty", env=tiny, goals=GoalSettings(novelty_filter=once)).loop
    assert script(loop, [*PICK_MUG, GRAB, GRAB, GRAB])[2:] == pytest.approx(expected, abs=1e-4)


def test_only_what_is_not_suggested_costs_the_penalty(tiny):
    loop = rollout("oracle", env=tiny, reward=RewardSettings(penalty=0.25, repeats=0)).loop
    rewards = script(loop, [*PICK_MUG, GRAB, GRAB])
    assert rewards == pytest.approx([0, 0, 1, -0.25, 0], abs=1e-4)


def script(loop, actions):
    coming = iter(actions)
    loop.actor.choose = lambda *_: np.array([next(coming)])
    return [float(loop.step(ONLY).rewards[0]) for _ in actions]


def test_the_agent_feels_walls_and_where_it_has_not_been(tiny):
    robot = Robot(tiny)

    def ahead():
        return robot.envs.observe(ONLY)[0, observation.FREE + observation.FEELERS.index(0)]

    assert ahead() == observation.LEADS_ON
    robot.do(*[FORWARD] * 5)
    assert ahead() == observation.BLOCKED
    robot.go(z=2.0)
    assert ahead() == observation.OPEN
    robot.envs.reset(ONLY, ONLY)
    assert ahead() == observation.LEADS_ON


def test_the_observation_points_at_a_goal_only_if_it_is_set_to(tiny):
    def pointers(loop):
        seen = []
        loop.actor.choose = lambda _, states, acting: (
            seen.append(states.observations[0]) or np.array([DOWN])
        )
        for _ in range(3):
            loop.step(ONLY)
        return [each[observation.AIMED_AT_GOAL : observation.UNTOUCHED].tolist() for each in seen]

    pointing = {"env": tiny, "policy": PolicySettings(goal_pointer=True)}
    assert pointers(rollout("oracle", **pointing).loop) == [
        [0, 1, 4, 3, 0],
        [0, 1, 4, 4, 0],
        [1, 1, 4, 5, 0],
    ]
    assert pointers(rollout("oracle", env=tiny).loop) == [[0] * 5] * 3


@given(st.floats(3.4, 5.7), st.floats(1.1, 3.7), st.integers(0, TURNS - 1))
def test_the_pointer_leads_round_a_wall_to_its_object(tiny, x, z, turns):
    robot = Robot(tiny)
    robot.envs.reset(ONLY, ONLY)
    robot.go(x=x, z=z, turns=turns)
    for _ in range(100):
        bearing, _, rise, path = robot.envs.observe(ONLY)[0, observation.UNTOUCHED :][:4].tolist()
        if left := (path or bearing) - 1:
            robot.do(LEFT if left < TURNS / 2 else RIGHT)
        elif path:
            robot.do(FORWARD)
        elif robot.do(UP if rise - 1 > observation.RISES // 2 else DOWN, GRAB):
            break
    assert robot.world["held"] != NOTHING


def test_the_picture_shows_under_the_aim_what_a_grab_takes(tiny):
    robot = Robot(tiny.model_copy(update={"observation": "pixels"}))
    robot.do(DOWN, DOWN)
    frame, picture = robot.envs.observe(ONLY), robot.envs.picture(0).astype(int)
    assert (frame.shape, robot.envs.history) == ((1, 84, 84), 4)
    assert picture[108, 100, 0] > 5 * picture[108, 100, 1]  # the first object is red
    robot.do(GRAB)
    after = robot.envs.picture(0).astype(int)
    assert after[108, 100, 0] < 2 * after[108, 100, 1]
    assert after[-1, -1].tolist() == [255, 25, 25]


def test_it_is_a_gymnasium_env_too(tiny):
    env = gymnasium.make("ellm/Housekeep-v0", render_mode="rgb_array", **tiny.model_dump())
    check_env(env.unwrapped)
    env.reset()
    steps = [env.step(action) for action in solution(load_flat(tiny))]
    assert (sum(step[1] for step in steps), steps[-1][2], steps[-1][4]["success"]) == (2, True, 1)
    with pytest.raises(ValueError, match="actions below 6"):
        env.step(6)


@needs_real_data
@pytest.mark.parametrize("task", TASKS)
def test_a_scripted_agent_solves_each_real_task(task, record_property):
    settings = ellm.load_settings(
        preset="housekeep", overrides={"env.data_dir": REAL_DATA, "env.episode": task}
    ).env
    robot = Robot(settings, "rearrange")
    robot.envs.reset(ONLY, ONLY)
    assert len(robot.do(*solution(load_flat(settings)))) == 10
    assert robot.steps[-1].terminated[0]
    assert len(robot.steps) <= MAX_STEPS
    record_property(f"steps to solve Housekeep's episode {task}", len(robot.steps))


@needs_real_data
@pytest.mark.parametrize("scene", SCENES)
def test_real_scenes_load(scene):
    for episode_id in list(read_episodes(scene_files(REAL_DATA, scene)[0]))[::40]:
        settings = EnvSettings(
            name="housekeep", data_dir=REAL_DATA, scene=scene, episode=episode_id
        )
        envs = create_envs(settings, 1)
        assert envs.observe(ONLY)[0] in envs.observation_space
        assert not envs.simulator.in_place(ONLY).any()


@needs_real_data
def test_the_floor_of_the_papers_scene_loads():
    path = scene_files(REAL_DATA, SCENES[0])[1].with_name("Rs_int_approx.navmesh")
    polygons = read_navmesh(path)
    starts = (each.mean(0) for each in polygons)
    areas = [lay_floor(polygons, e, np.zeros((0, 2, 2))).walkable.sum() * CELL**2 for e in starts]
    assert 10 < max(areas) < 50
