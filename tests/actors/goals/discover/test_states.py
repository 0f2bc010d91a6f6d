"""Grades that see the state, circles, and the replay's pay by the latest grade."""

import json
from collections import Counter
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from actors.envs.description import DescribedEnvs
from actors.fragment import Kind
from actors.goals.core import GoalCore
from actors.goals.discover.catalogue import Catalogue, Entry
from actors.goals.discover.coordinator import DiscoveryCoordinator
from actors.goals.discover.judgement import shuffle
from actors.goals.discover.notes import Notes, Tally
from actors.rollout import Rollout
from learner.dqn.frozen import FrozenPolicy
from learner.memory import Memory
from learner.replay import events
from learner.settings import LearnerSettings
from reward_service.settings import RewardSettings
from tests.actors.goals.discover.test_discovery import discover
from tests.helpers import small_worlds
from tests.helpers.households import WordyLLM, discovering
from tests.helpers.loops import trained

REWARD = RewardSettings(penalty=0.25, rarity=0)


class Alike:
    def embed(self, texts):
        return np.ones((len(texts), 1), np.float32)


def spec_of(world, **goals):
    spec = discovering(small_worlds.ApprovingLLM(), f"tests.helpers.small_worlds:{world}", **goals)
    return replace(spec, reward=REWARD, similarity=Alike())


@pytest.fixture(scope="module")
def pays():
    """Gives the rewards for some actions in a world, once its events have been graded."""
    known = {}

    def play(world, actions):
        if world not in known:
            known[world] = replace(spec_of(world), catalogue=discover(spec_of(world), 30).export())
        spec, moves = known[world], getattr(small_worlds, world).moves
        core = GoalCore(spec, DescribedEnvs(spec.description, 1))
        [episode], state, rewards = core.episodes, next(iter(moves)), []
        for action in actions:
            core.source.enter(episode, state)
            episode.state = state
            caption, state = [*moves[state], *[("", state)] * 4][action]
            rewards.append(core.price(episode, caption, state).reward if caption else 0)
        return rewards

    return play


@given(st.lists(st.integers(0, 1), max_size=40))
def test_opening_and_closing_earn_nothing_whatever_the_words(pays, actions):
    is_open = actions.count(0) % 2
    assert sum(pays("Door", actions)) == pytest.approx(is_open * pays("Door", [0])[0])
    assert pays("Door", [0])[0] > 0.7


@given(st.lists(st.integers(0, 1), max_size=40))
def test_two_circles_earn_nothing_however_their_steps_are_mixed(pays, actions):
    left_open = actions.count(0) % 2 + actions.count(1) % 2
    assert sum(pays("Hatches", actions)) == pytest.approx(left_open * pays("Hatches", [0])[0], 0.02)


def test_a_longer_circle_earns_nothing_after_its_first_lap(pays):
    laps = np.reshape(pays("Dial", [0] * 15), (5, 3)).sum(1)
    assert laps[0] > 2
    assert laps[1:] == pytest.approx([0] * 4)


@given(st.lists(st.integers(1, 2), max_size=8), st.integers(1, 2))
def test_only_where_the_cup_ends_up_counts(pays, earlier, last):
    actions = [action for place in [*earlier, last] for action in (0, place)]
    assert sum(pays("Cup", actions)) == pytest.approx(sum(pays("Cup", [0, last])))


def test_the_best_place_pays_and_a_fair_one_is_outdone(pays):
    floor, shelf, table = (pays("Cup", [0, place])[1] for place in range(3))
    assert shelf > 0.7 > 0 > table > floor


@pytest.mark.parametrize("game_weight", [0, 1])
def test_only_beside_the_games_reward_is_a_bad_grade_doubted(game_weight):
    spec = replace(spec_of("Cup"), reward=RewardSettings(game_weight=game_weight))
    stored = json.loads(json.dumps(discover(spec, 5).export()))
    assert {each["doubt"] > 0 for each in stored["entries"].values()} == {bool(game_weight)}


@pytest.mark.parametrize(("changes", "flips"), [(25, {"you face stone"}), (500, set())])
def test_a_fact_that_mostly_changes_by_itself_is_not_an_events_to_undo(changes, flips):
    fact, catalogue = "you face stone", Catalogue()
    mining = Tally("Mine.", 20, needs=frozenset([fact]), leaves=frozenset(), uses=frozenset([fact]))
    seen = {"facts": Counter([fact]), "lasting": {fact}, "changing": Counter({fact: changes})}
    catalogue.add(Notes({"mine": mining}, **seen))
    assert catalogue.table().event("Mine.").flips == flips


def test_work_that_is_done_again_elsewhere_is_no_circle(pays):
    load, _, deliver, _, *again = pays("Parcels", [0] * 8)
    assert min(load, deliver) > 0.7
    assert again == pytest.approx([0.2 * load, 0, 0.2 * deliver, 0])


def test_an_event_is_graded_by_the_sentence_that_bears_on_it():
    rows = {each["caption"]: each for each in discover(spec_of("Orders"), 10).rows()}
    for dish, other in (("tea", "soup"), ("soup", "tea")):
        right, wrong = rows[f"Serve {dish}."]["situations"]
        assert (right["when"], wrong["when"]) == (f"The order is {dish}.", f"The order is {other}.")
        assert right["reward"] > 0.7 > -0.15 > wrong["reward"]


@pytest.mark.parametrize("more_facts", [0, 200])
def test_the_second_question_is_asked_only_in_a_small_world(more_facts):
    coordinator = DiscoveryCoordinator(spec_of("Orders"))
    states = ["The order is tea.", "The order is soup."] * 20
    facts = Counter(f"You see {'a' * number}." for number in range(more_facts))
    tallies = {"serve tea": Tally("Serve tea.", len(states))}
    coordinator.add(Notes(tallies, {"serve tea": states}, facts))
    while not coordinator.is_finished:
        coordinator.finish(10**6)
    entry = coordinator.catalogue.entries["serve tea"]
    assert (len(entry.sensible), len(entry.because)) == (2, 0 if more_facts else 2)


def test_shuffled_gives_a_situation_the_right_grade_as_often_as_chance_would():
    def is_right(seed):
        entry = Entry("Serve tea.", grade=0, situations={"Tea.": 0.9, "Soup.": -0.9})
        shuffle([entry], seed)
        assert sorted(entry.situations.values()) == [-0.9, 0.9]
        return entry.situations["Tea."] > 0

    assert 80 < sum(map(is_right, range(200))) < 120


def test_an_agent_follows_an_order_that_only_the_states_caption_tells():
    spec = spec_of("Orders")
    trainer = trained(6000, rollout=spec, samples_per_insert=2, lr=3e-3, target_every=30, gamma=0.5)
    policy = FrozenPolicy.from_checkpoint(trainer.checkpoint())
    final, seed = replace(spec, catalogue=policy.catalogue), np.random.SeedSequence(0)
    with closing(Rollout(final, policy, 8, seed, unseen_worlds=True)) as rollout:
        rows = rollout.fragment(0, 10**6).rows
    claims = [each.claim for each in rows.payments if each]
    assert len(claims) == len(rows.envs)
    assert all(f"order is {each.caption[6:]}" in each.state for each in claims)


def test_the_users_grade_overrules_the_llm_in_both_directions():
    grades = {"*dishes*": -1, "*flood*": 0.5, "*window*": 0, "*unheard of*": 1}
    coordinator = discover(discovering(WordyLLM(), grades=grades), 6)
    rows = {each["caption"]: each for each in coordinator.rows()}
    told = [rows[f"You {e}."] for e in ("wash the dishes", "flood the floor", "clean the window")]
    assert [(e["verdict"], e["reward"], e["graded_by"], e["paid"] > 0) for e in told] == [
        ("bad", -0.25, "user", False),
        ("goal", 0.5, "user", True),
        ("neutral", 0, "user", False),
    ]
    assert coordinator.worth("An unheard of deed.", "") == 1
    assert "You flood the floor." in [each.text for each in coordinator.broadcast.goals]


def memory_of(spec, fragments):
    """Returns a replay of play from before any grade, and the coordinator once it has graded."""
    settings = LearnerSettings(replay_size=1000, n_step=1)
    memory, coordinator = Memory(settings, spec.conditioning), DiscoveryCoordinator(spec)
    idle = lambda inputs: torch.zeros(len(inputs["observations"]), 3)  # noqa: E731
    with closing(Rollout(spec, idle, 8, np.random.SeedSequence(0))) as rollout:
        for _ in range(fragments):
            fragment = rollout.fragment(1, 10**6)
            assert not fragment.rows.rewards.any()
            memory.add(1, fragment)
            coordinator.add(fragment.record.notes)
    while not coordinator.is_finished:
        coordinator.finish(0)
    return memory, coordinator


def test_a_first_success_is_paid_once_it_has_been_graded():
    memory, coordinator = memory_of(replace(discovering(WordyLLM()), reward=REWARD), 2)
    rng = np.random.default_rng(0)
    batch, slots = memory.batch(4000, rng)
    assert not batch["rewards"].any()
    memory.replay.reprioritise(slots, np.zeros(len(slots)))

    memory.events.reprice(coordinator.worth, REWARD.penalty)
    batch, _ = memory.batch(500, rng)
    at_sink = batch["obs"]["observations"][:, 0].numpy() == 0
    washes, floods = (batch["rewards"][at_sink & (batch["actions"] == e)] for e in (0, 1))
    assert washes == pytest.approx(coordinator.worth("You wash the dishes.", ""))
    assert floods == pytest.approx(0.25 * coordinator.worth("You flood the floor.", ""))
    assert (batch["actions"] == 2).mean() < 0.05  # the newly graded come first


def test_the_replay_keeps_only_its_own_events_and_prices_them_rightly(monkeypatch):
    monkeypatch.setattr(events, "SPARE_TEXTS", 100)
    memory, _ = memory_of(replace(discovering(WordyLLM(), "Endless"), reward=REWARD), 40)
    assert len(memory.events.export()) < 1700
    memory.events.reprice(lambda caption, state: float(caption.startswith("You hum")), 0)
    batch, _ = memory.batch(500, np.random.default_rng(0))
    assert (batch["rewards"] == (batch["actions"] == 2)).all()


def test_a_resumed_run_keeps_the_grades_of_states_that_its_agent_now_avoids():
    stored = json.loads(json.dumps(discover(spec_of("Orders"), 10).export()))
    coordinator = DiscoveryCoordinator(spec_of("Orders"))
    coordinator.resume(stored)
    states = [f"The order is tea. It is {day}." for day in ("Monday", "Friday")] * 300
    coordinator.add(Notes({"serve tea": Tally("Serve tea.", 600)}, {"serve tea": states}))
    coordinator.advance(10**6)
    assert coordinator.worth("Serve tea.", "The order is soup. It is Friday.") < -0.9


@pytest.mark.parametrize(("game_weight", "last_kind"), [(0, Kind.FINAL), (1, Kind.TERMINAL)])
def test_doing_as_told_does_not_end_the_rewards_to_come(monkeypatch, game_weight, last_kind):
    spec = replace(spec_of("Orders"), catalogue=discover(spec_of("Orders"), 10).export())
    step = small_worlds.Machine.step

    def ends_when_served(self, action):
        is_right = ["tea", "soup", "nothing", "nothing"][action] in self.state
        observation, reward, _, _, info = step(self, action)
        return observation, reward, is_right, False, info

    monkeypatch.setattr(small_worlds.Machine, "step", ends_when_served)
    spec = replace(spec, reward=REWARD.model_copy(update={"game_weight": game_weight}))
    with closing(Rollout(spec, None, 8, np.random.SeedSequence(0))) as rollout:
        kinds = rollout.fragment(1, 10**6).rows.kinds
    assert {*kinds} == {Kind.STEP, last_kind}


@pytest.mark.parametrize(("action", "outdone_by"), [(1, "You put the cup on the rack."), (3, None)])
def test_a_listed_deed_competes_before_it_has_happened_if_it_has_the_same_action(
    action, outdone_by
):
    coordinator = discover(spec_of("Cup"), 5)
    coordinator.catalogue.imagine("You put the cup on the rack.", action)
    for entry in coordinator.catalogue.entries.values():
        entry.actions = entry.actions if "rack" in entry.text else Counter([1])
    coordinator.catalogue.entries["you put the cup on the rack"].margin = 3
    coordinator.advance(10**6)
    assert coordinator.catalogue.entries["you put the cup on the shelf"].outdone_by == outdone_by
