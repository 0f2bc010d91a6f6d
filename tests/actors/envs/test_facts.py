"""Captions that are made from an environment's named fields."""

import enum
import re
from decimal import Decimal

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ellm
from actors.envs.facts.captioner import FieldCaptioner, why_unfit
from actors.envs.facts.patterns import Sample
from actors.envs.facts.sorting import sort_fields
from actors.envs.survey import Field, Survey
from ellm.cli import main
from tests.ellm.wrapper.worlds import services
from tests.helpers import fields
from tests.helpers.fields import ABOUT, FLOOD, HEAT, STOW, SWITCH, TAKE, WAIT, WASH, Kitchen

KITCHEN = "tests.helpers.fields:TestKitchen-v0"
USED = {"light on": "flag", "mission": "mission", "dishes washed": "count", "flooded": "signal"}
USED |= {"has bag": "flag", "holding": "label", "bag": "collection", "oven heat": "level"}
PRIVATE = r"\b(n|day|phase|sun|hiss|coin|tag|tally|last|score|success|pose)\b"
Door = enum.Enum("Door", "SHUT WIDE_OPEN")


def told(before, after, *surveyed):
    captioner = FieldCaptioner(None, Survey(fields=surveyed))
    return captioner.transition(ellm.State(0, before), 0, ellm.State(0, after))


@pytest.mark.parametrize(
    ("before", "after", "caption"),
    [
        ({"has_key": False}, {"has_key": np.True_}, "Has key."),
        ({"isWet": True}, {"isWet": False}, "No longer wet."),
        ({"wood": 2}, {"wood": np.array([3])}, "More wood."),
        ({"bag": {"wood": 1}}, {"bag": {}}, "Less bag wood."),
        ({"bag": {}}, {"bag": {"wood": 1}}, "More bag wood."),
        ({"holding": None}, {"holding": "red_block"}, "Holding: red block."),
        ({"holding": "block"}, {"holding": None}, "Holding: nothing."),
        ({"door": Door.SHUT}, {"door": Door.WIDE_OPEN}, "Door: wide open."),
        ({"bag": ["key"]}, {"bag": ("map",)}, "Bag gains map. Bag loses key."),
        ({"bag": ["egg"]}, {"bag": ["egg", "egg"]}, "Bag gains another egg."),
        ({"rooms": {1}}, {"rooms": {1, 2}}, "Rooms gains 2."),
        ({"message": "You dig."}, {"message": "You dig."}, "You dig."),
        ({}, {"events": ["You dig.", "It rains."]}, "You dig. It rains."),
        ({}, {"message": np.frombuffer(b"You dig.\0\0", np.uint8)}, "You dig."),
        ({"look": "It is dark. A cat sits."}, {"look": "It is dark. It runs."}, "It runs."),
        ({}, {"message": "You dig. Your score has gone up by one point."}, "You dig."),
        ({"look": "A room. Turn 7."}, {"look": "A room. Turn 8."}, ""),
        ({}, {"message": "You climb 3 steps."}, "You climb 3 steps."),
        ({"status": "playing"}, {"status": "won"}, ""),
        ({"level_completed": False}, {"level_completed": True}, ""),
        ({"seeds": 0}, {"seeds": Decimal(1)}, "More seeds."),
        ({"action_result": "ok"}, {"action_result": "blocked"}, "Action result: blocked."),
        ({"validActions": ["dig"]}, {"validActions": ["run"], "last_action": "dig"}, ""),
        ({}, {"events": ["hit the wall"], "hurt": True}, "Hit the wall. Hurt."),
        ({"hit_points": 9}, {"hit_points": 6}, "Less hit points."),
        ({}, {"fell": True}, "Fell."),
        ({"fell": True}, {}, ""),
        ({}, {"fell": False}, ""),
        ({"mission": "go left"}, {"mission": "go right"}, ""),
        ({"place": (1, 2)}, {"place": (1, 3)}, ""),
        ({"step_count": 1}, {"step_count": 2}, ""),
        ({"fuel": 1.0}, {"fuel": float("nan")}, ""),
    ],
)
def test_each_kind_of_change_is_put_into_words(before, after, caption):
    assert told(before, after) == caption


@given(
    st.sampled_from(
        ["reward", "Score", "is_success", "won", "points", "episode_return", "goal_reached"]
    ),
    st.sampled_from(["{}", "total_{}", "{}_so_far", "agent.{}"]),
    st.one_of(st.booleans(), st.integers(1), st.floats(0.1, 9), st.just("yes")),
    st.booleans(),
)
def test_no_name_for_the_games_reward_reaches_a_caption(word, form, value, nested):
    info = {form.format(word): {"part": value} if nested else value}
    assert told({}, info) == ""
    assert FieldCaptioner(None, None).state(ellm.State(info, {})) == "Nothing is of note."


@given(st.integers(0, 999))
def test_a_number_that_hovers_at_an_edge_makes_no_events(seed):
    captioner = FieldCaptioner(
        None, Survey(fields=[Field(name="x", kind="level", edges=[-1, 1, 2, 4])])
    )
    values = [0.5, *np.random.default_rng(seed).uniform(0.9, 1.1, 20), 1.5]
    states = [ellm.State(0, {"x": each}) for each in values]
    captions = map(captioner.transition, states, [0] * 21, states[1:])
    assert list(captions) == [""] * 20 + ["X goes up to medium."]


@pytest.mark.parametrize("seed", range(8))
def test_play_tells_events_from_clocks_noise_and_rewards(seed):
    env, captioner, rng = Kitchen(), FieldCaptioner(None, None), np.random.default_rng(seed)
    before, wants_more = ellm.State(*env.reset(seed=seed)), True
    while wants_more:
        action = int(rng.integers(8))
        observation, reward, _, over, info = env.step(action)
        after = ellm.State(observation, info)
        wants_more = captioner.learn(before, action, after, reward, env.n - 1)
        before = ellm.State(*env.reset()) if over else after
    assert {e.name: e.kind for e in captioner.survey.fields if e.kind} == USED


@given(st.integers(0, 999), st.integers(2, 18))
def test_a_busy_field_that_the_agent_decides_is_no_noise(seed, action_count):
    actions = np.random.default_rng(seed).integers(action_count, size=512).tolist()
    lamp = np.cumsum(np.array([0, *actions]) % 2) % 2 == 1
    states = [
        {"lamp": bool(on), "gear": f"g{action % 3}", "push": 0.37 * action}
        for on, action in zip(lamp, [0, *actions], strict=True)
    ]
    samples = [Sample(states[t], e, states[t + 1], 0, t) for t, e in enumerate(actions)]
    assert [each.left for each in sort_fields(samples, None)] == [None] * 3


def test_a_count_with_a_clocks_name_is_told_if_the_agent_decides_it():
    actions = np.random.default_rng(0).integers(4, size=128).tolist()
    climbed = np.cumsum([0, *(each == 0 for each in actions)]).tolist()
    states = [{"steps climbed": each, "steps": t} for t, each in enumerate(climbed)]
    samples = [Sample(states[t], e, states[t + 1], 0, t) for t, e in enumerate(actions)]
    assert [each.kind for each in sort_fields(samples, why_unfit)] == ["count", None]


def test_check_shows_the_fields_and_captions_that_repeat(capsys):
    found = ellm.check_environment(env=KITCHEN, description=ABOUT)
    assert {e["name"]: e["kind"] for e in found["fields"] if e["kind"]} == USED
    captions = found["transition_captions"]
    assert {"More dishes washed.", "Flooded.", "Oven heat goes up to high."} < {*captions}
    assert len(captions) < 25
    assert not re.search(PRIVATE, " ".join([*captions, *found["commonest_states"]]).lower())
    assert found["commonest_states"][0].startswith("Mission: do the dishes.")
    assert main(["check", "--env", KITCHEN, "--description", ABOUT, "--steps", "50"]) == 0
    shown = capsys.readouterr().out
    assert "  oven heat: level\n" in shown
    assert "  hiss: noise\n" in shown


def test_a_field_that_the_user_names_is_told_whatever_its_name():
    assert [*ellm.check_environment(env=fields.Chosen)["transition_captions"]] == ["Success."]


def test_with_nothing_to_caption_no_run_starts_and_the_lines_shown_work(
    tmp_path, monkeypatch, caplog
):
    with pytest.raises(ellm.InputError, match="nothing to caption") as error:
        ellm.pretrain(env="MountainCar-v0", description="You drive.", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
    lines = [each.removeprefix("    ") for each in str(error.value).splitlines()[1:]]
    (tmp_path / "mine.py").write_text("\n".join(["import ellm", *lines]))
    monkeypatch.syspath_prepend(tmp_path)
    found = ellm.check_environment(env="mine:Mine", description="You drive.", steps=10)
    assert [each["name"] for each in found["fields"]] == ["at target", "holding"]
    assert "no field changed in 512 random steps" in caplog.text


def test_a_run_from_an_id_learns_and_keeps_its_survey(tmp_path):
    overrides = services(tmp_path) | {"serial": True, "env.options.length": "20"}
    overrides |= {"env.options.is_tidy": "false", "learner.samples_per_insert": 8}
    run = ellm.pretrain(
        env=KITCHEN, description=ABOUT, steps=6000, overrides=overrides, out=tmp_path / "run"
    )
    verdicts = {e["caption"]: e["verdict"] for e in ellm.discoveries(run.path)["captions"]}
    assert (verdicts["More dishes washed."], verdicts["Flooded."]) == ("goal", "bad")
    assert run.summary["game_reward"] > 2  # random play has -3
    stored = ellm.load_settings(run.path / "config.json").env.survey
    assert {e.name: e.kind for e in stored.fields if e.kind} == USED
    ellm.resume(run.path, steps=6200)
    with ellm.load_agent(run.path) as agent, agent.make_env() as env:
        assert agent.settings.env.survey == stored
        assert agent.act(*env.reset(seed=0)) in env.action_space


def captions_of(env, actions):
    env.reset(seed=0)
    return [env.step(action)[4]["ellm"]["caption"] for action in actions]


def play_at_random(env, steps):
    env.reset(seed=1)
    for action in np.random.default_rng(0).integers(env.action_space.n, size=steps).tolist():
        if any(env.step(action)[2:4]):
            env.reset()


def test_the_wrapper_surveys_the_users_own_play_and_saves_what_it_found(tmp_path):
    actions = [WAIT, WASH, FLOOD, WAIT, TAKE, STOW, SWITCH, WAIT, *[HEAT] * 9]
    with ellm.wrap(Kitchen(), ABOUT, overrides=services(tmp_path)) as env:
        assert not hasattr(env.unwrapped, "n"), "the wrapper must not play by itself"
        play_at_random(env, 600)
        captions = captions_of(env, actions)
        env.save(tmp_path / "reward.json")
    assert captions[:8] == [
        *("", "More dishes washed.", "Flooded.", "", "Holding: wet sponge."),
        *("Has bag. Bag gains sponge. Holding: nothing.", "Light on.", ""),
    ]
    assert "Oven heat goes up to high." in captions
    with ellm.wrap(Kitchen(), saved=tmp_path / "reward.json") as frozen:
        assert captions_of(frozen, actions) == captions


def test_the_wrapper_hides_a_copy_of_the_reward_from_its_very_first_rise():
    with ellm.wrap(Kitchen(), ABOUT, overrides={"method": "everything"}) as env:
        caption = captions_of(env, [WAIT, SWITCH, WAIT, SWITCH, WAIT, WASH])[-1]
    assert "More dishes washed." in caption
    assert not re.search("tally|last", caption)


def test_the_wrappers_facts_may_read_the_simulator_itself():
    kitchen, control = Kitchen(), {"method": "everything"}
    facts = lambda _: {"dishes": kitchen.washed}  # noqa: E731
    with ellm.wrap(kitchen, ABOUT, facts=facts, overrides=control) as env:
        assert captions_of(env, [WASH, WAIT, WASH]) == ["More dishes.", "", "More dishes."]


def test_the_wrapper_takes_a_classes_facts_and_makes_no_env_of_its_own():
    class Unmade(fields.Chosen):
        made = 0

        def make(self):
            Unmade.made += 1

    with ellm.wrap(Kitchen(), environment=Unmade, overrides={"method": "everything"}) as env:
        assert captions_of(env, [WASH] * 4) == ["", "", "", "Success."]
    assert Unmade.made == 0


def test_the_wrapper_says_when_it_has_found_nothing_to_caption():
    control = {"method": "everything"}
    with (
        ellm.wrap(gymnasium.make("CartPole-v1"), "You balance.", overrides=control) as env,
        pytest.raises(ellm.InputError, match=r"(?s)nothing to caption.*facts=facts"),
    ):
        play_at_random(env, 600)
