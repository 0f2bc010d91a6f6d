"""The settings of orders, which are the `dueling` network's own."""

from typing import Annotated

from pydantic import Field

from ellm_common.settings import OnlyWith, Options, Role

_WITH_FLAGS = OnlyWith("policy.goal_matches=true", lambda run: run.policy.goal_matches)
_WITH_ORDERS = OnlyWith("learner.orders above 0", lambda run: run.learner.orders)


class OrderOptions(Options):
    orders: Annotated[int, Role.NETWORK, _WITH_FLAGS] = Field(default=0, ge=0, le=256)
    """How many goals the network also learns to follow one at a time, as orders."""
    epsilon_orders: Annotated[float, _WITH_ORDERS] = Field(default=0.25, ge=0, le=1)
    """The share of its time for which an environment follows an order, to explore."""
