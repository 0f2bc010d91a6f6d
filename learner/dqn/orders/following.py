"""Keeps a trained agent to a user's orders: it does first what they need, and little else."""

from collections.abc import Sequence

import numpy as np
import torch

from actors.goals.core import GoalCore
from actors.policy.conditioning import NetworkInput
from actors.policy.epsilon_greedy import QFunction
from actors.policy.stuck import LoopBreaker, lowered
from learner.dqn.orders.prerequisites import Prerequisites

DETOUR_SHARE = 0.8
"""An action keeps this share of its value if it is for a goal that the order does not need."""
LEAST_VALUE = 0.5
"""An action's loss of the agent's own value is measured against the best, or at least this."""


class OrderFollower:
    """Steers a trained policy by its orders, for one episode of one environment."""

    def __init__(self, core: GoalCore, policy: QFunction, prerequisites: Prerequisites) -> None:
        self._core, self._policy, self._prerequisites = core, policy, prerequisites
        self._done: set[int] = set()
        """The flags of the episode's deeds."""
        self.q_function = LoopBreaker(self._values)

    def note(self, deed: str) -> None:
        """Records a deed that the episode has done."""
        flag = self._core.source.flag_of(deed)
        if flag is not None:
            self._done.add(flag)

    def inputs(self, orders: Sequence[str]) -> dict[str, np.ndarray]:
        """Returns the orders' flags. One whose prerequisites are not done gives way to those."""
        flags = np.zeros((1, len(self._core.flag_actions)), bool)
        for deed in np.flatnonzero(self._core.flags(orders).any(0)).tolist():
            flags[0, self._prerequisites.next_steps(deed, self._done)] = True
        return {"orders": flags}

    def _values(self, inputs: NetworkInput) -> torch.Tensor:
        """Lowers an action's value under the order by what it would cost the agent without one.

        A far-off order hardly tells actions apart, while the agent's own values keep it alive.
        """
        own = self._policy(inputs | {"orders": torch.zeros_like(inputs["orders"])})
        loss = (own.max() - own) / own.max().abs().clamp(min=LEAST_VALUE)
        return lowered(self._without_detours(inputs), (-loss).exp())

    def _without_detours(self, inputs: NetworkInput) -> torch.Tensor:
        """Lowers the values of other deeds, so that it does one only where that clearly helps."""
        learned, actions = self._prerequisites, self._core.flag_actions
        ordered = np.flatnonzero(inputs["orders"].numpy()).tolist()
        needed = {actions[each] for deed in ordered for each in (deed, *learned.of(deed))}
        others = {actions[each] for each in learned.deeds} - needed
        detours = [each for each in others if each is not None]
        values = self._policy(inputs).clone()
        values[0, detours] = lowered(values[0, detours], DETOUR_SHARE)
        return values


def steps_before(
    goal: str, known: Sequence[str], core: GoalCore, prerequisites: Prerequisites
) -> list[str]:
    """Returns those of the known goals that the agent has learned to achieve first, in order."""
    own_flags, known_flags = core.flags([goal])[0], core.flags(known)
    needed = (e for deed in np.flatnonzero(own_flags).tolist() for e in prerequisites.of(deed))
    names = (known[at] for flag in needed for at in np.flatnonzero(known_flags[:, flag])[:1])
    return list(dict.fromkeys(names))
