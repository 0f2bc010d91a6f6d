"""The default model reads orders in free words, and refuses those that no goal carries out."""

from pathlib import Path

import pytest

import ellm
from ellm.envs.crafter.environment import Crafter
from ellm.run.local_services import local_models
from ellm.run.pinning import pin_models
from ellm_common.files import read_yaml
from learner.dqn.orders.grounding import ground

WORDINGS = read_yaml(Path(__file__).with_name("order_wordings.yaml"))
MEANT = {order: goals.split(" or ") for goals, orders in WORDINGS.items() for order in orders}
KNOWN = sorted({goal for goals in WORDINGS for goal in goals.split(" or ")} - {"none"})


pytestmark = pytest.mark.extended


@pytest.fixture(scope="module")
def mistakes():
    """What each order that is not read as meant is read as."""
    with local_models(pin_models(ellm.load_settings()), served=False) as models:
        given = KNOWN, models.similarity, lambda: models.llm, None, Crafter.description
        read = {order: ground(order, *given) or "none" for order in MEANT}
    return {order: goal for order, goal in read.items() if goal not in MEANT[order]}


def test_an_unclear_order_is_refused_rather_than_played_as_another(mistakes):
    guesses = [goal for goal in mistakes.values() if goal != "none"]
    assert len(guesses) <= 0.1 * len(MEANT), mistakes


@pytest.mark.xfail(strict=True, reason="the default model reads 79%")
def test_nine_wordings_in_ten_are_read_as_meant(mistakes):
    assert len(mistakes) <= 0.1 * len(MEANT), mistakes
