"""Housekeep, as an `Environment`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from actors.envs.environment import Environment, State
from actors.envs.housekeep.captioned import CaptionedHousekeep
from actors.envs.housekeep.captions import Captioner, candidates
from actors.envs.housekeep.flat import load_flat
from actors.envs.housekeep.gymnasium import HousekeepEnv
from actors.envs.housekeep.state import GRAB, WORLD
from actors.settings import EnvSettings
from llm_service.closed import Candidate
from llm_service.templates import read_prompts


class Housekeep(Environment):
    prompts = read_prompts(Path(__file__).parent / "prompts")
    tasks = ("rearrange",)

    def __init__(self, settings: EnvSettings) -> None:
        super().__init__(settings)
        self._flat = load_flat(settings)
        self._captioner = Captioner(self._flat)
        self.deeds = dict.fromkeys(self._captioner.deeds, GRAB)

    def make(self) -> HousekeepEnv:
        return HousekeepEnv("rgb_array", **self.settings.model_dump())

    def caption_state(self, state: State) -> str:
        return self._captioner.states(np.frombuffer(state.info["world"], WORLD))[0]

    def caption_transition(self, before: State, action: int, after: State) -> str:
        return self._captioner.transitions(np.frombuffer(after.info["world"], WORLD))[0]

    def candidates(self, caption: str) -> Iterator[Candidate]:
        return candidates(caption, self._flat.receptacles)

    def batch(self, count: int, task: str | None) -> CaptionedHousekeep:
        pixels = self.settings.observation == "pixels"
        return CaptionedHousekeep(self._flat, count, pixels=pixels, pays=task is not None)
