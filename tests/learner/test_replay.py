import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load, save

from actors.fragment import Fragment, Kind, NewTexts, Rows
from actors.policy.conditioning import Conditioning
from actors.settings import PolicySettings
from learner.memory import Memory
from learner.replay.buffer import MIN_ERROR, Replay
from learner.replay.changes import apply_changes, changes_since
from learner.replay.priorities import Priorities
from learner.settings import LearnerSettings

GAMMA = 0.5


def rows(first_serial, envs, kinds):
    """Each row's observation, action and reward are its serial number."""
    serials = np.arange(first_serial, first_serial + len(envs))
    none = np.zeros((len(envs), 0), np.int32)
    return Rows(
        np.array(envs),
        serials[:, None],
        none,
        none,
        serials,
        serials.astype(np.float32),
        np.array(kinds),
    )


def window(history, start, n_step):
    """The n-step transition from a row, by the definition; None while it is incomplete."""
    stream, kind = history[start]
    if kind == Kind.FINAL:
        return None
    later = [serial for serial in range(start, len(history)) if history[serial][0] == stream]
    total = 0
    for depth, serial in enumerate(later):
        kind = history[serial][1]
        if kind == Kind.FINAL or depth == n_step:
            return total, serial, GAMMA**depth
        total += GAMMA**depth * serial
        if kind == Kind.TERMINAL:
            return total, serial, 0
    return None


kinds = st.sampled_from([Kind.STEP] * 4 + [Kind.TERMINAL, Kind.FINAL])
fragments = st.tuples(
    st.integers(0, 1),
    st.sampled_from([False] * 5 + [True]),
    st.lists(st.tuples(st.integers(0, 1), kinds), min_size=1, max_size=8),
)


@settings(max_examples=200)
@given(st.lists(fragments, max_size=10), st.integers(8, 40), st.integers(1, 4), st.booleans())
def test_samples_are_exactly_the_complete_n_step_transitions(deliveries, capacity, n_step, reload):
    replay, history, incarnations = Replay(capacity, n_step, GAMMA, 0.6), [], [0, 0]
    for actor, restarted, entries in deliveries:
        if restarted:
            replay.end_streams(actor)
            incarnations[actor] += 1
        replay.add(actor, rows(len(history), *zip(*entries, strict=True)))
        history += [((actor, incarnations[actor], env), kind) for env, kind in entries]
    if reload:
        arrays, replay = replay.export(), Replay(capacity, n_step, GAMMA, 0.6)
        replay.restore(arrays)

    kept = range(max(0, len(history) - capacity), len(history))
    expected = {start: each for start in kept if (each := window(history, start, n_step))}
    sample = replay.sample(1500, np.random.default_rng(0))
    if not expected:
        assert sample is None
        return
    assert (sample.actions == sample.states.observations[:, 0]).all()
    found = zip(
        sample.actions,
        sample.returns,
        sample.next_states.observations[:, 0],
        sample.discounts,
        strict=True,
    )
    assert set(found) == {(start, *each) for start, each in expected.items()}
    ends, arrivals = sample.next_states.observations[:, 0], replay.arrivals(sample.slots)
    for start, end, arrival in {*zip(sample.actions, ends, arrivals, strict=True)}:
        before = [e for e in range(start, end) if history[e][0] == history[start][0]]
        assert arrival == max(before, default=-1)
    assert np.bincount(sample.actions).max() < 2 * 1500 / len(expected)


@given(st.lists(st.sampled_from([0, 255, 256, 65_535, 65_536, 2**31 - 1]), min_size=1, max_size=6))
def test_text_ids_are_kept_whole_in_the_fewest_bytes(ids):
    replay = Replay(10, 1, GAMMA, 0.6)
    for serial, each in enumerate(ids):
        replay.add(
            0, rows(serial, [0], [Kind.TERMINAL])._replace(goals=np.array([[each]], np.int32))
        )
        arrays, replay = load(save(replay.export())), Replay(10, 1, GAMMA, 0.6)
        replay.restore(arrays)
    stored = replay.export()["goals"]
    assert stored[:, 0].tolist() == ids
    assert stored.itemsize == (1 if max(ids) < 256 else 2 if max(ids) < 65_536 else 4)


def test_truncation_bootstraps_and_death_does_not():
    replay = Replay(10, 3, GAMMA, 0.6)
    replay.add(0, rows(1, [0, 0, 1], [Kind.STEP, Kind.FINAL, Kind.TERMINAL]))
    sample = replay.sample(50, np.random.default_rng(0))
    assert dict(zip(sample.actions, sample.discounts, strict=True)) == {1: GAMMA, 3: 0}


@given(st.lists(st.sampled_from([0.0, 1.0, 3.0]), min_size=1, max_size=9).filter(any))
def test_rows_are_drawn_in_proportion_to_their_priorities(values):
    priorities, values = Priorities(len(values)), np.array(values)
    priorities[np.arange(len(values))] = values
    shares = np.bincount(priorities.draw(20_000, np.random.default_rng(0)), minlength=len(values))
    assert shares / 20_000 == pytest.approx(values / values.sum(), abs=0.02)
    assert not shares[values == 0].any()


@pytest.mark.parametrize(("exponent", "expected"), [(0, [1, 1, 1]), (0.5, [1, 3, 3])])
def test_errors_set_priorities_and_a_new_row_gets_the_highest(exponent, expected):
    replay = Replay(10, 1, GAMMA, exponent)
    replay.add(0, rows(0, [0, 1], [Kind.TERMINAL] * 2))
    replay.reprioritise(np.arange(2), np.array([1 - MIN_ERROR, MIN_ERROR - 9]))
    replay.add(0, rows(2, [0], [Kind.TERMINAL]))
    sample = replay.sample(100, np.random.default_rng(0))
    assert sample.probabilities == pytest.approx(np.array(expected)[sample.actions] / sum(expected))


def test_actors_that_number_texts_differently_mean_the_same_goals():
    memory = Memory(LearnerSettings(), Conditioning(PolicySettings(), 1, 0))
    vectors = {"a": [1.0], "b": [10.0], "c": [100.0]}

    def deliver(actor, first, start, texts, goals):
        new = NewTexts(start, texts, np.array([vectors[text] for text in texts]))
        step = rows(0, [0], [Kind.TERMINAL])._replace(goals=np.array([goals]))
        memory.add(actor, Fragment(first, step, new, [], np.zeros(3)))

    deliver(1, True, 1, ["a", "b"], [1, 0])
    deliver(2, True, 1, ["c", "a"], [2, 1])
    deliver(1, False, 3, ["c"], [2, 3])
    deliver(1, True, 1, ["b"], [1, 0])
    assert memory.embeddings.sum(memory.replay.export()["goals"]).ravel().tolist() == [
        1,
        101,
        110,
        10,
    ]
    with pytest.raises(RuntimeError, match="lost"):
        deliver(2, False, 5, ["b"], [1, 1])


@given(st.lists(st.lists(st.integers(1, 9), max_size=4), min_size=1, max_size=6))
def test_a_copy_is_kept_whole_by_the_new_rows_alone(rounds):
    replay, copy = Replay(20, 2, GAMMA, 0.5), {}
    for sizes in rounds:
        for size in sizes:
            new = rows(replay.inserted, [0] * size, [Kind.STEP] * size)
            replay.add(0, new._replace(goals=new.observations * 10))  # ids that outgrow a byte
        changes = changes_since(replay.export(), int(copy.get("inserted", 0)))
        assert len(changes["slots"]) == min(sum(sizes), 20)
        copy = apply_changes(copy, load(save({k: np.array(v) for k, v in changes.items()})))
        np.testing.assert_equal(copy, replay.export())
