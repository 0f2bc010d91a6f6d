"""Crafter, as an `Environment`."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress
from pathlib import Path
from statistics import fmean
from types import MappingProxyType
from typing import Any

import numpy as np

from actors.envs.batched import BatchedEnv
from actors.envs.environment import Environment
from actors.envs.episodes import Episode, achievements, means
from actors.envs.settings import TASK, EnvSettings
from actors.envs.states import State
from ellm.envs.crafter.actions import (
    ALIASES,
    BUILD_VERBS,
    PAPER_ACTIONS,
    THING_VERBS,
    TOOLS,
    action_names,
)
from ellm.envs.crafter.batched import BatchedCrafter
from ellm.envs.crafter.captions import TransitionCaptioner, caption_states
from ellm.envs.crafter.gymnasium import CrafterEnv
from ellm.envs.crafter.names import Outcome
from ellm.envs.crafter.observation import GRID_VIEW
from ellm.envs.crafter.oracle import Oracle
from ellm.envs.crafter.rules import RULE_SETS
from ellm.envs.crafter.settings import Options
from llm_service.strategies.closed import Candidate
from llm_service.strategies.factored import Vocabulary
from llm_service.strategies.scene import Scene
from llm_service.strategies.templates import read_prompts

PROMPTS = Path(__file__).parent / "prompts"
VOCABULARY = Vocabulary(
    thing_verbs=THING_VERBS,
    build_verbs=BUILD_VERBS,
    buildables=("stone", "crafting table", "furnace", "plant", *TOOLS),
    materials=("plant", "wood", "stone", "coal", "iron", "diamond"),
    stations=("crafting table",),
    bare_actions=("sleep", "do nothing"),
)


class Crafter(Environment):
    Options = Options
    description = (
        "You gather resources, craft tools, find food and fight monsters to survive in the wild."
    )
    prompts = read_prompts(PROMPTS)
    vocabulary = VOCABULARY
    grid_view = GRID_VIEW
    aliases = ALIASES
    tasks = (*(name for name in TASK.built_in if __package__ in TASK.built_in[name]), "game_score")
    attempt_settings = MappingProxyType({"success": "always"})

    def __init__(self, settings: EnvSettings) -> None:
        super().__init__(settings)
        self.action_names = action_names(self.options.rules)

    @cached_property
    def deeds(self) -> dict[str, int | None]:  # type: ignore[override]
        return {deed: self._captioner.action_for(deed) for deed in PAPER_ACTIONS}

    def caption_state(self, state: State) -> str:
        return caption_states(np.asarray(state.observation, np.uint8)[None], all_needs=False)[0]

    def caption_for_policy(self, state: State) -> str:
        return caption_states(np.asarray(state.observation, np.uint8)[None], all_needs=True)[0]

    def caption_transition(self, before: State, action: int, after: State) -> str:
        outcome = after.info.get("outcome", Outcome.NOTHING)
        return self._captioner.one(np.asarray(before.observation, np.uint8), int(action), outcome)

    def succeeded(self, after: State) -> bool:
        return after.info.get("outcome") in (Outcome.EFFECT, Outcome.KILL)

    def oracle(self, state: State) -> set[str]:
        [flags] = self._oracle(np.asarray(state.observation, np.uint8)[None])
        return set(compress(PAPER_ACTIONS, flags))

    @cached_property
    def _oracle(self) -> Oracle:
        return Oracle(RULE_SETS[self.options.rules])

    @cached_property
    def _captioner(self) -> TransitionCaptioner:
        return TransitionCaptioner(self.options.rules, self.options.success)

    def make(self) -> CrafterEnv:
        return CrafterEnv(self.options.rules, self.options.engine, "rgb_array")

    def candidates(self, caption: str) -> Iterator[Candidate]:
        """Yields every verb with every noun at hand, for the LLM to say which make sense."""
        scene = Scene.parse(caption)
        for need in scene.needs:
            yield from Candidate.among(
                {verb: f"You feel {need}. Should you {verb}?" for verb in VOCABULARY.bare_actions}
            )
        built = [f"{verb} {noun}" for noun in VOCABULARY.buildables for verb in BUILD_VERBS]
        for item in filter(VOCABULARY.materials.__contains__, scene.items):
            yield from Candidate.among({e: f"You have {item}. Should you {e}?" for e in built})
        for thing in scene.in_sight:
            goals = [f"{verb} {thing}" for verb in THING_VERBS]
            yield from Candidate.among({e: f"You see {thing}. Should you {e}?" for e in goals})

    def batch(self, count: int, *, pays: bool) -> BatchedEnv:
        return BatchedCrafter(self.options, self.settings.observation, count, pays=pays)

    @classmethod
    def summarise(cls, episodes: Sequence[Episode], task: str | None) -> dict[str, Any]:
        score = {"evaluation_crafter_score": crafter_score(episodes)}
        return score | achievements(episodes) | means(episodes)


def crafter_score(episodes: Sequence[Episode]) -> float:
    """Computes the geometric mean of the success rates, as percentages offset by one."""
    return math.expm1(fmean(map(math.log1p, achievements(episodes)["success_rates"].values())))
