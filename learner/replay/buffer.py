"""A preallocated ring that stores each state once, and samples n-step transitions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from actors.fragment import Kind, Rows, States, widened
from learner.replay.priorities import Priorities

UNLINKED = -1
MIN_ERROR = 1e-3
"""Added to every error, so that no transition goes unsampled for good."""
TEXT_COLUMNS = ("goals", "captions")
COLUMNS = (
    "observations",
    *TEXT_COLUMNS,
    "actions",
    "rewards",
    "kinds",
    "firsts",
    "deeds",
    "blocked",
    "events",
    "event_weights",
)

Price = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Gives the rewards for some rows' `events` and `event_weights`."""


class Sample(NamedTuple):
    states: States
    actions: np.ndarray
    returns: np.ndarray
    """The discounted sum of up to n rewards."""
    next_states: States
    discounts: np.ndarray
    """The weight of the value of `next_states`, which is 0 after a terminal step."""
    slots: np.ndarray
    """The replay slots of the transitions, for `Replay.reprioritise`."""
    probabilities: np.ndarray


class Paths(NamedTuple):
    """Every step of some n-step transitions, for a bonus to pay. The first axis is time."""

    states: States
    """The n + 1 states, flattened and without goals. Past an episode's end, the last repeats."""
    actions: np.ndarray
    firsts: np.ndarray
    """The first-visit flags of the n + 1 rows."""
    discounts: np.ndarray
    """The weight of each step's reward, which is 0 for a step that led to no state."""


class Replay:
    """A ring buffer whose rows link to their environment's next, so that envs need not keep pace.

    A successor is always younger than its row, and so is never overwritten before it. A stack
    of `history` frames follows the same links backwards, and repeats the oldest that it finds.
    """

    def __init__(
        self, capacity: int, n_step: int, gamma: float, priority_exponent: float, history: int = 1
    ) -> None:
        self.capacity = capacity
        self.inserted = 0
        self._n_step = n_step
        self._gamma = gamma
        self._columns: dict[str, np.ndarray] = {}
        self._next = np.full(capacity, UNLINKED, np.int32)
        self._history = history
        self._previous = np.full(capacity if history > 1 else 0, UNLINKED, np.int32)
        self._exponent = priority_exponent
        self._priorities = Priorities(capacity)
        self._powers = np.array([gamma**depth for depth in range(n_step)], np.float32)
        self._top_priority = 1.0
        self._pending = np.zeros(0, np.int64)
        """Serial numbers of the rows whose n steps have not all arrived. They have no priority."""
        self._open: dict[int, dict[int, int]] = {}
        """By actor and environment: the serial number of the row that awaits its successor."""

    def __len__(self) -> int:
        return min(self.inserted, self.capacity)

    @property
    def fill(self) -> float:
        return len(self) / self.capacity

    @property
    def has_deeds(self) -> bool:
        return "deeds" in self._columns

    @property
    def has_masks(self) -> bool:
        return "blocked" in self._columns

    @property
    def events(self) -> np.ndarray:
        """A view of the ids of the events that it holds, which the caller may lower."""
        return self._columns.get("events", np.zeros((0, 2), np.int32))[: len(self)]

    def add(self, actor: int, rows: Rows, **more: np.ndarray | None) -> None:
        """Appends an actor's rows, with any of the columns that the learner adds to them."""
        if len(rows.envs) > self.capacity:
            raise ValueError(f"{len(rows.envs)} rows do not fit a replay of {self.capacity}")
        serials = np.arange(self.inserted, self.inserted + len(rows.envs))
        self.inserted += len(serials)
        slots = serials % self.capacity
        ids = {"goals": _narrowed(rows.goals), "captions": _narrowed(rows.captions)}
        for name, values in (rows._asdict() | ids | more).items():
            if name in COLUMNS and values is not None:
                column = self._column(name, values)
                column[slots] = widened(values, column.shape[1:])
            elif name in ("blocked", "events") and name in self._columns:
                self._columns[name][slots] = 0
        if self._history > 1:
            orphans = self._next[slots]
            self._previous[orphans[orphans != UNLINKED]] = self._previous[slots] = UNLINKED
        self._next[slots] = UNLINKED

        waiting = self._open.setdefault(actor, {})
        oldest = self.inserted - len(self)
        goes_on = (rows.kinds == Kind.STEP).tolist()
        for serial, env, continues in zip(
            serials.tolist(), rows.envs.tolist(), goes_on, strict=True
        ):
            previous = waiting.pop(env, UNLINKED)
            if previous >= oldest:
                self._next[previous % self.capacity] = serial % self.capacity
                if self._history > 1:
                    self._previous[serial % self.capacity] = previous % self.capacity
            if continues:
                waiting[env] = serial

        self._priorities[slots] = 0
        pending = np.concatenate(
            [self._pending[self._pending >= oldest], serials[rows.kinds != Kind.FINAL]]
        )
        complete = self._follow(pending % self.capacity)[0]
        self._priorities[pending[complete] % self.capacity] = self._top_priority
        self._pending = pending[~complete]

    def text_columns(self) -> list[np.ndarray]:
        """Returns views of the ids of texts that it holds, which the caller may lower."""
        return [self._columns[name][: len(self)] for name in TEXT_COLUMNS if name in self._columns]

    def end_streams(self, actor: int) -> None:
        """Forgets an actor's open episodes, since its next rows belong to new ones."""
        self._open.pop(actor, None)

    def sample(
        self, count: int, rng: np.random.Generator, price: Price | None = None
    ) -> Sample | None:
        """Samples complete n-step transitions by priority, or returns None if there is none."""
        if not self._priorities.total:
            return None
        starts = self._priorities.draw(count, rng)
        _, returns, ends, discounts = self._follow(starts)
        if price and "events" in self._columns:
            slots, weights = self._steps(starts)
            rewards = price(self._columns["events"][slots], self._columns["event_weights"][slots])
            returns += (weights * rewards).sum(1)
        return Sample(
            states=self._states(starts),
            actions=self._columns["actions"][starts],
            returns=returns,
            next_states=self._states(ends),
            discounts=discounts,
            slots=starts,
            probabilities=self._priorities[starts] / self._priorities.total,
        )

    def paths(self, starts: np.ndarray) -> Paths:
        """Returns every step of the transitions that start at a sample's `slots`."""
        slots = self._walk(starts)
        goes_on = self._columns["kinds"][slots[:-1]] == Kind.STEP
        flat, firsts = slots.ravel(), self._columns.get("firsts")
        no_goals = np.zeros((len(flat), 0), np.int32)
        return Paths(
            states=States(self._observations(flat), no_goals, self._columns["captions"][flat]),
            actions=self._columns["actions"][slots[:-1]],
            firsts=np.ones(slots.shape, bool) if firsts is None else firsts[slots],
            discounts=goes_on * self._powers[:, None],
        )

    def deeds(self, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the label and the discount of the n steps from each of a sample's `slots`.

        Past an episode's end, the discount is 0.
        """
        slots, discounts = self._steps(starts)
        return self._columns["deeds"][slots], discounts

    def arrivals(self, starts: np.ndarray) -> np.ndarray:
        """Returns the action that led to each of a sample's `next_states`, or -1 if none did."""
        slots = self._walk(starts)[:-1]
        steps = (self._columns["kinds"][slots] == Kind.STEP).sum(0)
        last = slots[steps - 1, np.arange(len(starts))]
        return np.where(steps, self._columns["actions"][last].astype(np.int64), -1)

    def promote(self, events: np.ndarray) -> None:
        """Gives the transitions with these events the priority of new ones."""
        slots = np.flatnonzero(np.isin(self.events[:, 0], events))
        self._priorities[slots[self._priorities[slots] > 0]] = self._top_priority

    def reprioritise(self, slots: np.ndarray, errors: np.ndarray) -> None:
        """Sets priorities from TD errors. Call it before `add`, which may reuse the slots."""
        priorities = (np.abs(errors) + MIN_ERROR) ** self._exponent
        self._priorities[slots] = priorities
        self._top_priority = max(self._top_priority, float(priorities.max()))

    def export(self) -> dict[str, np.ndarray]:
        columns = {name: column[: len(self)] for name, column in self._columns.items()}
        return columns | {
            "next": self._next[: len(self)],
            "priorities": self._priorities[np.arange(len(self))],
            "top_priority": np.array(self._top_priority),
            "inserted": np.array(self.inserted),
        }

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.inserted = int(arrays["inserted"].item())
        self._next[: len(self)] = arrays["next"]
        if self._history > 1:
            linked = np.flatnonzero(self._next != UNLINKED)
            self._previous[self._next[linked]] = linked
        self._priorities[np.arange(len(self))] = arrays["priorities"]
        self._top_priority = float(arrays["top_priority"].item())
        for name in arrays.keys() & COLUMNS:
            self._column(name, arrays[name])[: len(self)] = arrays[name]

    def _walk(self, starts: np.ndarray) -> np.ndarray:
        """Returns the slots of n steps as `[n + 1, starts]`. A path stops at its episode's end."""
        rows = [starts]
        for _ in range(self._n_step):
            goes_on = self._columns["kinds"][rows[-1]] == Kind.STEP
            rows.append(np.where(goes_on, self._next[rows[-1]], rows[-1]))
        return np.array(rows)

    def _steps(self, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the slot and the discount of n steps from each start, as `[starts, n]`."""
        slots = self._walk(starts)[:-1].T
        kinds = self._columns["kinds"][slots]
        counts = kinds != Kind.FINAL
        counts[:, 1:] &= kinds[:, :-1] == Kind.STEP
        return slots, counts * self._powers

    def _follow(self, starts: np.ndarray) -> tuple[np.ndarray, ...]:
        """Returns whether each window is complete, its return, its last row, and its discount."""
        kinds, rewards = self._columns["kinds"], self._columns["rewards"]
        complete = kinds[starts] != Kind.FINAL
        returns, discounts = np.zeros(len(starts), np.float32), np.ones(len(starts), np.float32)
        rows = starts
        for _ in range(self._n_step):
            acted = (kinds[rows] != Kind.FINAL) & (discounts > 0)
            goes_on = acted & (kinds[rows] == Kind.STEP)
            returns += acted * discounts * rewards[rows]
            discounts[acted] *= self._gamma * goes_on[acted]
            complete &= ~goes_on | (self._next[rows] != UNLINKED)
            rows = np.where(goes_on & complete, self._next[rows], rows)
        return complete, returns, rows, discounts

    def _states(self, slots: np.ndarray) -> States:
        goals, captions = self._columns["goals"], self._columns["captions"]
        blocked = self._columns["blocked"][slots] if self.has_masks else None
        return States(self._observations(slots), goals[slots], captions[slots], blocked)

    def _observations(self, slots: np.ndarray) -> np.ndarray:
        if self._history == 1:
            return self._columns["observations"][slots]
        stack = [slots]
        for _ in range(self._history - 1):
            earlier = self._previous[stack[0]]
            stack.insert(0, np.where(earlier == UNLINKED, stack[0], earlier))
        return self._columns["observations"][np.stack(stack, axis=1)]

    def _column(self, name: str, like: np.ndarray) -> np.ndarray:
        if name not in self._columns:
            self._columns[name] = np.zeros((self.capacity, *like.shape[1:]), like.dtype)
        column = self._columns[name]
        if column.shape[1:] < like.shape[1:]:  # a text game has met a longer state
            wider = np.zeros((self.capacity, like.shape[1] + like.shape[1] // 8), column.dtype)
            wider[: len(self), : column.shape[1]] = column[: len(self)]
            column = wider
        self._columns[name] = column.astype(np.result_type(column, like), copy=False)
        return self._columns[name]


def _narrowed(ids: np.ndarray) -> np.ndarray:
    """Casts ids to the smallest type that holds them. A column widens when a larger id arrives."""
    return ids.astype(np.min_scalar_type(ids.max(initial=0)))
