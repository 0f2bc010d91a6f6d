"""Updates that a GPU replays from a recording are those of a CPU. Only torch is needed."""

import copy

import pytest
import torch
import tree

from learner.dqn.cuda_graph import RecordedUpdate
from learner.dqn.loss import dqn_loss
from learner.dqn.network import NetworkSpec

BATCH, ACTIONS, STEPS = 256, 17, 3
SYMBOLS = {"levels": [12] * 80}
VIEW = {"rows": 7, "columns": 9, "moves": [1, 2, 3, 4]}
NETWORKS = {
    "default": SYMBOLS,
    "orders": SYMBOLS | {"orders": 24, "blocks": 1},
    "grid": SYMBOLS | {"orders": 24, "grid": VIEW},
    "tile grid": {"colour": (64, 64, 3), "grid": VIEW | {"picture": [9, 9]}},
    "tiles": {"colour": (64, 64, 3), "tile": 7, "blocks": 1},
    "instructed": SYMBOLS | {"orders": 24, "instructed": "orders"},
}


def batch_for(spec):
    def states():
        shape, top = (spec.colour, 256) if spec.colour else ([len(spec.levels)], 12)
        seen = torch.randint(top, (BATCH, *shape), dtype=torch.uint8)
        return {"observations": seen, "matches": (torch.rand(BATCH, ACTIONS) < 0.2).float()}

    batch = {"obs": states(), "new_obs": states(), "actions": torch.randint(ACTIONS, [BATCH])}
    batch |= {name: torch.rand(BATCH) for name in ("rewards", "discounts", "weights")}
    if spec.orders and not spec.instructed:
        batch["deeds"] = torch.randint(ACTIONS, (BATCH, STEPS))
        batch["deed_discounts"] = torch.rand(BATCH, STEPS)
        batch["order_discounts"] = batch["discounts"]
    if spec.colour and spec.grid:
        batch["arrivals"] = torch.randint(ACTIONS, [BATCH])
    return batch


def learner_on(device, network):
    """A function that makes an update, and where it leaves the loss."""
    online = copy.deepcopy(network).to(device)
    target = copy.deepcopy(online).requires_grad_(False)
    adam = torch.optim.Adam(online.parameters(), 1e-4, fused=True, capturable=device == "cuda")
    latest = torch.zeros((), device=device)

    def update(batch):
        adam.zero_grad()
        (loss := dqn_loss(online, target, batch, 0.6)["loss"]).backward()
        adam.step()
        latest.copy_(loss.detach())

    return update, latest


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("name", NETWORKS)
def test_a_recorded_update_is_the_cpus(name):
    torch.manual_seed(0)
    spec = NetworkSpec(ACTIONS, caption_actions=range(ACTIONS), **NETWORKS[name])
    network = spec.build()
    if hasattr(network, "orders"):
        network.orders.add(range(ACTIONS))
    (on_cpu, expected), (update, loss) = (learner_on(each, network) for each in ("cpu", "cuda"))
    recorded = RecordedUpdate(update)
    for _ in range(10):
        on_cpu(batch := batch_for(spec))
        recorded(tree.map_structure(torch.Tensor.cuda, batch))
        assert loss.item() == pytest.approx(expected.item(), rel=0.01)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
def test_an_update_is_recorded_again_when_a_first_mask_comes_late():
    torch.manual_seed(0)
    spec = NetworkSpec(ACTIONS, caption_actions=range(ACTIONS), **SYMBOLS)
    network = spec.build()
    (on_cpu, expected), (update, loss) = (learner_on(each, network) for each in ("cpu", "cuda"))
    recorded = RecordedUpdate(update)
    for step in range(16):
        batch = batch_for(spec)
        if step >= 6:
            for states in (batch["obs"], batch["new_obs"]):
                states["action_mask"] = torch.rand(BATCH, ACTIONS) < 0.5
                states["action_mask"][range(BATCH), batch["actions"]] = True
        on_cpu(batch)
        recorded(tree.map_structure(torch.Tensor.cuda, batch))
        assert loss.item() == pytest.approx(expected.item(), rel=0.01)
