"""`ellm discoveries`: what a run has met, how it was graded, and what was paid."""

from typing import Any

from ellm.store.run_folder import RunFolder
from ellm_common.errors import InputError
from learner.checkpoint import load_checkpoint
from learner.discovery.catalogue import Catalogue


def read_discoveries(folder: RunFolder) -> dict[str, Any]:
    folder.settings()  # refuses what is not a run
    folder.fetch("checkpoints/", without="replay.safetensors")
    state = load_checkpoint(folder.checkpoints, files=[]).state
    if "catalogue" not in state:
        raise InputError(f"{folder.location} keeps no catalogue; see goals.strategy=discover")
    catalogue = Catalogue.restore(state["catalogue"])
    totals = {"steps": state["progress"]["steps"], "questions": catalogue.questions}
    return totals | {"by_sentence": catalogue.by_sentence, "captions": catalogue.rows()}
