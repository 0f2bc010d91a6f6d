"""The learner's side of `learner.orders`: which goals get a head, and what a batch needs."""

import logging
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from actors.fragment import NO_DEED, Fragment
from actors.goals.methods import METHOD
from actors.spec import RolloutSpec
from learner.dqn.orders.heads import OrderHeads
from learner.dqn.orders.options import OrderOptions
from learner.dqn.orders.practice import Practice
from learner.dqn.orders.prerequisites import Prerequisites
from learner.replay.buffer import Replay, Sample
from learner.settings import LearnerSettings

logger = logging.getLogger("ellm")

MAX_GAMMA = 0.95
"""The highest discount for orders. With more, a wasted step hardly shows in their values."""


def head_count(spec: RolloutSpec, settings: LearnerSettings) -> int:
    """Returns how many orders the network learns. It tells them apart by the goals' flags."""
    return _options(settings).orders if spec.conditioning.settings.goal_matches else 0


def with_practice(spec: RolloutSpec, settings: LearnerSettings) -> RolloutSpec:
    """Returns the spec of actors that practise orders, if the run learns any."""
    if spec.task or not (head_count(spec, settings) and METHOD.load(spec.method).goals):
        return spec
    share = _options(settings).epsilon_orders
    practice = partial(Practice, share=share, flag_count=len(spec.flag_actions))
    return replace(spec, explorers=(*spec.explorers, practice))


def _options(settings: LearnerSettings) -> OrderOptions:
    """Returns the order options. A network other than `dueling` gets the defaults: no orders."""
    return OrderOptions(**settings.model_extra or {})


def order_columns(gamma: float, replay: Replay, sample: Sample) -> dict[str, np.ndarray]:
    """Returns the deeds within each transition of a batch, and the discounts for orders."""
    if not replay.has_deeds:
        return {}
    power = math.log(MAX_GAMMA, max(gamma, MAX_GAMMA))
    deeds, discounts = replay.deeds(sample.slots)
    return {
        "deeds": deeds,
        "deed_discounts": discounts**power,
        "order_discounts": sample.discounts**power,
    }


class OrderLearning:
    """Gives each goal that is paid a head, and counts which goals come before which."""

    def __init__(self, heads: OrderHeads) -> None:
        self._heads = heads
        self._prerequisites = Prerequisites()
        self._out_of_heads = False

    def take(self, actor: int, fragment: Fragment) -> None:
        if fragment.first:
            self._prerequisites.end_streams(actor)
        if fragment.rows is None or fragment.rows.deeds is None:
            return
        deeds = fragment.rows.deeds
        self._prerequisites.add(actor, fragment.rows, deeds)
        left_out = self._heads.add(np.unique(deeds[deeds != NO_DEED]).tolist())
        if left_out and not self._out_of_heads:
            self._out_of_heads = True
            logger.warning("Warning: more goals are achieved than learner.orders has room for")

    def export(self) -> dict[str, Any]:
        """Returns its part of a checkpoint's state."""
        return {"prerequisites": self._prerequisites.export()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._prerequisites = Prerequisites.stored_in(state)
