"""Housekeep, as an `Environment`."""

from collections.abc import Iterator
from pathlib import Path
from types import MappingProxyType

from actors.envs.batched import BatchedEnv
from actors.envs.environment import Environment
from actors.envs.housekeep.batched import BatchedHousekeep
from actors.envs.housekeep.captions import candidates
from actors.envs.housekeep.flat import load_flat
from actors.envs.housekeep.settings import TASKS, HousekeepSettings
from actors.envs.task import GameScore
from llm_service.strategies.closed import Candidate
from llm_service.strategies.templates import read_prompts


class Housekeep(Environment):
    description = "You are tidying a home, and put each object where it belongs."
    prompts = read_prompts(Path(__file__).parent / "prompts")
    tasks = tuple(TASKS)
    attempt_settings = MappingProxyType({})  # a grab that misses has no words

    def __init__(self, settings: HousekeepSettings) -> None:
        super().__init__(settings)
        self._flat = load_flat(settings)

    def candidates(self, caption: str) -> Iterator[Candidate]:
        return candidates(caption, self._flat.receptacles)

    def batch(self, count: int, *, pays: bool) -> BatchedEnv:
        pixels = self.settings.observation == "pixels"
        return BatchedHousekeep(self._flat, count, pixels=pixels, pays=pays)


class Rearrange(GameScore):
    """Putting objects where people would. It has no subgoals to show."""

    keeps_llm_goals = True
