"""Housekeep, as an `Environment`."""

from collections.abc import Iterator
from pathlib import Path
from types import MappingProxyType

from actors.envs.batched import BatchedEnv
from actors.envs.environment import Environment
from actors.envs.settings import EnvSettings
from actors.envs.task import GameScore
from ellm.envs.housekeep.batched import BatchedHousekeep
from ellm.envs.housekeep.captions import candidates
from ellm.envs.housekeep.flat import load_flat
from ellm.envs.housekeep.settings import Options
from llm_service.strategies.closed import Candidate
from llm_service.strategies.templates import read_prompts


class Housekeep(Environment):
    Options = Options
    description = "You are tidying a home, and put each object where it belongs."
    prompts = read_prompts(Path(__file__).parent / "prompts")
    tasks = ("rearrange",)
    attempt_settings = MappingProxyType({})  # a grab that misses has no words

    def __init__(self, settings: EnvSettings) -> None:
        super().__init__(settings)
        self._flat = load_flat(self.options)

    def candidates(self, caption: str) -> Iterator[Candidate]:
        return candidates(caption, self._flat.receptacles)

    def batch(self, count: int, *, pays: bool) -> BatchedEnv:
        pixels = self.settings.observation == "pixels"
        return BatchedHousekeep(self._flat, count, pixels=pixels, pays=pays)


class Rearrange(GameScore):
    """The task of putting objects where people would. It has no subgoals to show."""

    keeps_llm_goals = True
