"""An actor's side of discovered goals: it plays by the latest table, and notes what it meets."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from actors.envs.commands import command_number
from actors.goals.adaptive import AdaptiveGoals, Weight
from actors.goals.discover import circles
from actors.goals.discover.notes import Notes, Tally
from actors.goals.discover.phrases import facts, fold, holding, shortened
from actors.goals.discover.table import SLOTS, GoalTable
from actors.goals.episode import Change, Claim, EpisodeGoals, Payment
from actors.goals.rewards import GoalReward, earned
from llm_service.client import MEMO_LIMIT
from llm_service.queries import Goals

SHOWN_FROM = 256
"""A state's goals are chosen from this many of the best-graded ones."""
SAMPLED_STATES = 64
"""The notes have at most so many states for each caption."""
MOST_STEPS = 32_768
"""They tell of so many different steps at most, since nobody takes a trained agent's notes."""
NEWS_AT = (1, 16, 64, 256)
"""A caption is news when it is first met, and when more can be told of its states."""


class _StateGoals(NamedTuple):
    shown: Goals
    relevant: frozenset[str]
    progress: frozenset[str]
    actions: dict[str, int]


class DiscoveredGoals(AdaptiveGoals):
    """Shows all that would pay in a state if that fits its width, and otherwise what is relevant.

    A policy that sees it all can tell from afar what it has yet to achieve.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._goals_in = lru_cache(maxsize=MEMO_LIMIT)(self._choose_goals)
        self._flags: dict[str, list[int]] = {}
        self._together = self.envs.achieved_together
        self._notes = Notes()
        self._steps: set[tuple[str, str]] = set()
        """The states before and after each step since the last notes."""
        self._met: Counter[str] = Counter()
        self.table = GoalTable(-1)
        self.receive(GoalTable(users_grades=self.spec.goals.part_options.get("grades", {})))

    def receive(self, broadcast: GoalTable) -> None:
        if broadcast.edition == self.table.edition:
            return
        self.table = broadcast
        self._event = lru_cache(maxsize=MEMO_LIMIT)(broadcast.event)
        self._goals_in.cache_clear()
        for goal in broadcast.goals:
            self._flags[goal.text] = [*goal.actions, self.envs.action_count + goal.slot]

    def suggest(self, indices: np.ndarray, states: Sequence[str]) -> Sequence[Goals | None]:
        return [self._goals_in(state).shown for state in states]

    def enter(self, episode: EpisodeGoals, state: str) -> None:
        if len(self._steps) < MOST_STEPS:
            self._steps.add((episode.state, state))
        if episode.standing and state != episode.state:
            circles.forget_lapsed(episode, state)

    def left(self, episode: EpisodeGoals, reward: GoalReward) -> Goals:
        """Keeps a goal that is wrong in other states, since the policy must tell those apart."""
        left = {*reward.left(episode, episode.suggested), *self.table.conditional}
        charged = {fact for fact, (claim, _) in episode.standing.items() if self._earned(claim) < 0}
        if charged:
            left.update(e for e in episode.suggested if charged & self._event(e).flips)
        return tuple(filter(left.__contains__, episode.suggested))

    def aims(self, episode: EpisodeGoals) -> Goals:
        return tuple(filter(self._goals_in(episode.state).relevant.__contains__, episode.active))

    def to_attempt(self, state: str) -> tuple[frozenset[str], dict[str, int]]:
        """Returns a state's facts that events make, and the action of each possible goal."""
        found = self._goals_in(state)
        return found.progress, found.actions

    def targets(self, episode: EpisodeGoals) -> Goals:
        return episode.active

    def price(
        self, episode: EpisodeGoals, caption: str, after: str | None, weight: Weight
    ) -> Payment:
        """Pays an event by its worth in the state. If it undoes another, it takes that pay back."""
        event, tally = self._event(caption), self._tally(caption)
        tally.recurs |= event.text in episode.times
        change = None if after is None else circles.undone_by(event, episode, after, self.table)
        claim = Claim(event.text, episode.state, 0.0 if change else weight(episode, event.text))
        undone = change.claim if change else None
        self._count(episode, undone or claim, -1 if undone else int(not change))
        if after is not None:
            tally.narrow(None, holding(after), holding(episode.state) - holding(after))
            circles.record(event, episode, Change(None if change else claim, after))
        own = self._earned(claim)
        self._notes.was_due |= event.worth_in(episode.state) > 0
        tally.paid += own > 0
        goal = event.text if own > 0 else ""
        reward, was_called_for = own - self._earned(undone), goal in self.table.conditional
        return Payment(reward, goal, goal, float(own > 0), claim, undone, was_called_for)

    def flags(self, goals: Sequence[str]) -> np.ndarray:
        if self.envs.deeds:
            deeds = np.array(list(map(fold, self.envs.deeds)))
            return np.array(list(map(fold, goals)))[:, None] == deeds
        flags = np.zeros((len(goals), self.envs.action_count + SLOTS), bool)
        for row, goal in zip(flags, goals, strict=True):
            row[self._flags.get(goal, [])] = True
        return flags

    def goals_behind(self, command: str, state: str) -> Goals:
        goals = self.table.by_action.get(command_number(command), ())
        return tuple(each.text for each in goals if each.event.worth_in(state) > 0)

    def flag_of(self, caption: str) -> int | None:
        goal = self._event(caption).text
        flags = np.flatnonzero(self.flags([goal]))
        return int(flags[-1]) if len(flags) and goal in self._flags else None

    def known_goals(self) -> list[str]:
        return sorted(goal.text for goal in self.table.goals)

    def is_new(self, caption: str) -> bool:
        return fold(caption) not in self._met and len(self._met) < MEMO_LIMIT

    def note(self, episode: EpisodeGoals, action: int | None, caption: str) -> None:
        key = fold(caption)
        if key in self._met or self.is_new(caption):
            self._met[key] += 1
            self.has_news |= self._met[key] in NEWS_AT
        tally = self._tally(caption)
        tally.count += 1
        tally.narrow(holding(episode.state), None, None)
        if action is not None:
            tally.actions[command_number(episode.command) if episode.command else action] += 1
        if tally.count <= SAMPLED_STATES:
            self._notes.samples.setdefault(key, []).append(episode.state)

    def take_notes(self) -> Notes:
        notes, steps = self._notes, self._steps
        self._notes, self._steps, self.has_news = Notes(), set(), False
        states = sorted({after for _, after in steps})
        notes.facts.update(chain.from_iterable(map(facts, states)))
        notes.states = len(states)
        for before, after in (each for each in steps if each[0]):
            notes.lasting |= holding(before) & holding(after)
            notes.changing.update(holding(before) ^ holding(after))
        notes.tallies.pop("", None)
        return notes

    def _count(self, episode: EpisodeGoals, claim: Claim, change: int) -> None:
        """Counts an event for its episode, and with one that pays, those achieved together."""
        others = self._together.get(claim.caption, ()) if self._earned(claim) > 0 else ()
        for each in {claim.caption, *others}:
            episode.times[each] = max(episode.times.get(each, 0) + change, 0)
        episode.stale = True

    def _tally(self, caption: str) -> Tally:
        tallies, key = self._notes.tallies, fold(caption)
        return tallies.get(key) or tallies.setdefault(key, Tally(shortened(caption)))

    def _earned(self, claim: Claim | None) -> float:
        if claim is None:
            return 0.0
        worth = self._event(claim.caption).worth_in(claim.state)
        return earned(worth, claim.weight, self.spec.reward.penalty)

    def _choose_goals(self, state: str) -> _StateGoals:
        held = holding(state)
        paying = [each for each in self.table.goals[:SHOWN_FROM] if each.event.worth_in(state) > 0]
        relevant = {e.text for e in paying if not e.facts or not held.isdisjoint(e.facts)}
        shown = paying
        if len(paying) > self.width:
            known = [each for each in paying if each.has_happened]
            if len(known) > self.width:
                known = [each for each in known if each.text in relevant]
            shown = known + [e for e in paying if e.text in relevant and not e.has_happened]
        possible = (
            e for e in shown if e.text in relevant and (e.facts <= held or not e.has_happened)
        )
        actions = {each.text: each.actions[0] for each in possible if len(each.actions) == 1}
        texts = tuple(each.text for each in shown[: self.width])
        return _StateGoals(texts, frozenset(relevant), held & self.table.made, actions)
