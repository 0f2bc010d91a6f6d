"""`ellm discoveries`: what a run has met, how it was graded, and what was paid."""

from typing import Any

from actors.goals.choice import adaptive_strategy
from ellm.store.run_folder import RunFolder
from ellm_common.errors import InputError
from learner.checkpoint import load_checkpoint


def read_discoveries(folder: RunFolder) -> dict[str, Any]:
    strategy = adaptive_strategy(folder.settings().goals)
    folder.fetch("checkpoints/", without="replay.safetensors")
    state = load_checkpoint(folder.checkpoints, files=[]).state
    if not strategy or "catalogue" not in state:
        raise InputError(f"{folder.location} keeps no catalogue; see goals.strategy=discover")
    return {"steps": state["progress"]["steps"]} | strategy.coordinator.describe(state["catalogue"])
