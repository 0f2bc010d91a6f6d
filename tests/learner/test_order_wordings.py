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
KNOWN = sorted({goal for goals in WORDINGS for goal in goals.split(" or ")} - {"none"})


@pytest.mark.extended
def test_unseen_wordings_are_read_rightly_or_refused():
    with local_models(pin_models(ellm.load_settings()), served=False) as models:
        given = KNOWN, models.similarity, lambda: models.llm, None, Crafter.description
        read = [
            (order, ground(order, *given) or "none", goals.split(" or "))
            for goals, orders in WORDINGS.items()
            for order in orders
        ]
    wrong = [(order, goal, meant) for order, goal, meant in read if goal not in meant]
    print(f"{len(wrong)} of {len(read)} are not read as meant:", *wrong, sep="\n")
    assert len(wrong) <= 0.1 * len(read)
