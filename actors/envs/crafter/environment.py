"""Crafter, as an `Environment`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from actors.envs.crafter.actions import BUILD_VERBS, PAPER_ACTIONS, THING_VERBS, TOOLS
from actors.envs.crafter.captioned import CaptionedCrafter
from actors.envs.crafter.captions import TransitionCaptioner, caption_states
from actors.envs.crafter.gymnasium import CrafterEnv
from actors.envs.crafter.rules import RULE_SETS
from actors.envs.crafter.tasks import CrafterTask, tasks
from actors.envs.environment import Environment, State
from actors.settings import EnvSettings
from llm_service.closed import Candidate
from llm_service.factored import Vocabulary
from llm_service.scene import Scene
from llm_service.templates import read_prompts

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
    prompts = read_prompts(PROMPTS)
    vocabulary = VOCABULARY
    tasks = tuple(tasks(RULE_SETS["paper"]))

    def __init__(self, settings: EnvSettings) -> None:
        super().__init__(settings)
        self._captioner = TransitionCaptioner(settings.rules, settings.success)
        self.deeds = {deed: self._captioner.action_for(deed) for deed in PAPER_ACTIONS}

    def make(self) -> CrafterEnv:
        return CrafterEnv(self.settings.rules, self.settings.engine, "rgb_array")

    def caption_state(self, state: State) -> str:
        return caption_states(state.observation[None], all_needs=False)[0]

    def caption_transition(self, before: State, action: int, after: State) -> str:
        actions, outcomes = np.array([[action], [after.info["outcome"]]])
        return self._captioner(before.observation[None], actions, outcomes)[0]

    def candidates(self, caption: str) -> Iterator[Candidate]:
        """Every verb with every noun at hand: which of them make sense is for the LLM to say."""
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

    def batch(self, count: int, task: str | None) -> CaptionedCrafter:
        if task:
            return CrafterTask(self.settings, count, task)
        return CaptionedCrafter(self.settings, count)
