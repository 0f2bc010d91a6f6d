"""Small worlds that bring only a description, and an LLM that knows a few words."""

import re
from concurrent.futures import Future
from dataclasses import dataclass, field

from actors.envs.settings import EnvSettings
from actors.envs.task import GameScore
from actors.policy.epsilon_greedy import Exploration
from examples.chores import Chores
from llm_service.client import LLMAccess
from llm_service.queries import Completion
from llm_service.settings import GoalSettings, LLMSettings
from llm_service.strategies.templates import load_templates
from reward_service.settings import RewardSettings
from tests.helpers.fakes import DictCache
from tests.helpers.loops import spec

GOOD = re.compile(r"wash|clean|take out|useful|progress|polish")


class Named(Chores):
    action_names = ("use", "polish", "pass")


class Nameless(Chores):
    description = ""


class Miscounted(Chores):
    action_names = ("use",)


class ScoreWithGoals(GameScore):
    keeps_llm_goals = True


class Endless(Chores):
    """Hardly two of its captions are alike."""

    said = 0

    def caption_transition(self, before, action, after):
        self.said += 1
        word = "".join(chr(ord("a") + int(each)) for each in str(self.said))
        return super().caption_transition(before, action, after) or f"You hum {word}."

    def caption_state(self, state):
        return f"You hear {self.caption_transition(state, 2, state)[8:]}"


@dataclass
class WordyLLM:
    """Its log-odds are `shift`ed, as a real model's are from one setting to the next."""

    shift: float = 0
    good: re.Pattern = GOOD
    paused: bool = False
    asked: list = field(default_factory=list)
    waiting: list = field(default_factory=list)

    def submit(self, queries):
        self.asked += queries
        self.waiting.append((queries, future := Future()))
        if not self.paused:
            self.resume()
        return future

    def resume(self):
        self.paused, waiting, self.waiting = False, self.waiting, []
        for queries, future in waiting:
            future.set_result(list(map(self._answer, queries)))

    def _answer(self, query):
        if isinstance(query, Completion):
            return ("polish the taps",) if "sink" in query.question else ()
        neutral = re.search("walk|wait|hum", query.question)
        return (
            repr(self.shift + (2 if self.good.search(query.question) else -0.2 if neutral else -2)),
        )

    def open(self):
        return DictCache()

    def access(self, goals=None):
        return LLMAccess(
            goals or GoalSettings(), load_templates(None), self, self, LLMSettings(), 60
        )


def discovering(llm, world="Named", method="ellm", **goals):
    """Without `llm`, the control."""
    settings = GoalSettings(strategy="discover", **goals)
    return spec(
        method if llm else "everything",
        env=EnvSettings(name=world if ":" in world else f"tests.helpers.households:{world}"),
        goals=settings,
        llm=llm and llm.access(settings),
        reward=RewardSettings(penalty=0.25),
        exploration=Exploration(by_goals=0.5),
    )
