"""TextWorld-Express as an `ellm.Environment`."""

from collections.abc import Sequence
from typing import Any

import gymnasium

import ellm
from ellm.envs.textworld.game import Game
from ellm.envs.textworld.settings import Options as OwnOptions


class TextWorld(ellm.Environment):
    Options = OwnOptions
    description = "You play a text adventure, and carry out its task."
    versioned_modules = ("textworld_express", "py4j")

    def make(self) -> gymnasium.Env[Any, Any]:
        own = self.options
        return Game(self.settings.variant or "twc", own.parameters, own.fold, own.moves)

    def commands(self, state: ellm.State) -> Sequence[str]:
        return state.info["commands"]

    def caption_state(self, state: ellm.State) -> str:
        return state.info["scene"] or state.info["answer"] or state.info["task"]

    def caption_transition(self, before: ellm.State, action: Any, after: ellm.State) -> str:
        """Returns the first sentence of the game's answer, or of a room that the agent enters."""
        rooms = [each.info["scene"].partition(". ")[0] for each in (before, after)]
        answer = after.info["answer"] or (rooms[1] if rooms[1] != rooms[0] else "")
        first = answer.partition("\n")[0].partition(". ")[0].strip()
        return first and first.removesuffix(".") + "."
