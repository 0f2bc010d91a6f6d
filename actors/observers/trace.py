"""Samples steps of the goal loop, for debugging a prompt or a threshold."""

from typing import Any

import numpy as np

from actors.envs.batched import EnvView
from actors.goals.episode import EpisodeGoals, Payment

TraceRow = dict[str, Any]


class Tracer:
    """Notes, every so many steps, the next captioned step that paid and the next that did not.

    A fair sample would be nearly all steps in which nothing happened.
    """

    def __init__(self, envs: EnvView, every: int) -> None:
        self._envs = envs
        self._every = every
        self._steps = 0
        self._wanted = {True, False}
        """The kinds of step still sought: True for one that paid, False for one that did not."""
        self._states: list[str] = []
        self._rows: list[TraceRow] = []

    def before_step(self, episodes: list[EpisodeGoals]) -> None:
        self._steps += len(episodes)
        if self._steps >= self._every:
            self._steps, self._wanted = 0, {True, False}
        if self._wanted:
            self._states = self._envs.captions_for_llm(np.array([e.index for e in episodes], int))

    def after_step(
        self, episodes: list[EpisodeGoals], captions: list[str], payments: list[Payment]
    ) -> None:
        for paid in sorted(self._wanted):
            rows = [
                row for row, e in enumerate(captions) if e and (payments[row].reward > 0) == paid
            ]
            if rows:
                self._wanted.remove(paid)
                row = rows[self._steps % len(rows)]
                self._rows.append(
                    _trace_row(self._states[row], episodes[row], captions[row], payments[row])
                )

    def take(self) -> list[TraceRow]:
        rows, self._rows = self._rows, []
        return rows


def _trace_row(state: str, episode: EpisodeGoals, caption: str, payment: Payment) -> TraceRow:
    return {
        "caption": state,
        "goals": list(episode.active),
        "already_achieved": [goal for goal in episode.suggested if goal not in episode.active],
        "transition": caption,
        "nearest_goal": payment.nearest or None,
        "similarity": round(payment.similarity, 4) if payment.nearest else None,
        "reward": round(payment.reward, 4),
    }
