"""The paper's table of goal quality, computed from the game's rules."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from actors.envs.batched import BatchedEnv, Verdict
from actors.envs.registry import create_envs
from actors.goals.choice import adaptive_strategy
from actors.goals.episode import EpisodeGoals, Payment
from ellm.config.fields import PLACEMENT, changed_keys, values_of
from ellm.config.loading import merge_settings
from ellm.config.parts import blamed_on
from ellm.config.settings import Settings
from ellm.run.evaluation import stored_agent
from ellm.run.local_services import ask_llm
from ellm.store.run_folder import QUALITY_FILE, QUALITY_VERSION, RunFolder
from ellm_common.errors import InputError
from reward_service.similarity import Similarity

DEFAULT_SAMPLE = 200
EXAMPLES = 5


class Step(NamedTuple):
    """A step of play."""

    caption: str
    verdicts: np.ndarray
    goals: Sequence[str]
    """The goals as they were suggested, before the novelty filter."""
    paid: str


@dataclass
class _StepRecorder:
    """Observes a batch of envs, and appends each of their steps to `steps`."""

    envs: BatchedEnv
    steps: list[Step]
    _before: list[tuple[str, np.ndarray]] = field(default_factory=list)

    def before_step(self, episodes: list[EpisodeGoals]) -> None:
        indices = np.array([each.index for each in episodes], int)
        verdicts = self.envs.verdicts(indices).astype(np.uint8)
        self._before = list(zip(self.envs.captions_for_llm(indices), verdicts, strict=True))

    def after_step(
        self, episodes: list[EpisodeGoals], captions: list[str], payments: list[Payment]
    ) -> None:
        for state, episode, payment in zip(self._before, episodes, payments, strict=True):
            self.steps.append(Step(*state, episode.suggested, payment.achieved))


def judge_run(folder: RunFolder, settings: Settings, states: int | None) -> dict[str, Any]:
    own = folder.settings()
    if not settings.pays_for_goals:
        raise InputError(f"{folder.location} was not paid for goals, so it has none to judge")
    with blamed_on("environment"), closing(create_envs(settings.env, 1)) as envs:
        envs.verdicts(np.arange(0))
    changed = changed_keys(settings, own)
    asking = [key for key in changed if key.startswith(("goals.", "llm."))]
    other_llm = any(key not in PLACEMENT for key in asking)
    if other_llm and adaptive_strategy(own.goals):
        raise InputError("discovered goals come from a whole run, so no others can be judged here")
    playing = settings
    if other_llm:
        playing = merge_settings(settings, overrides=values_of(own, tuple(asking)))

    steps: list[Step] = []
    with stored_agent(folder, playing) as agent:
        episodes = agent.evaluate(lambda worlds, _: _StepRecorder(worlds, steps))
        assert agent.spec.similarity is not None
        judge = _Judge(settings, envs, agent.spec.similarity)
    sample = steps
    if states or other_llm:
        order = np.random.default_rng(settings.seed).permutation(len(steps))
        sample = [steps[index] for index in order[: states or DEFAULT_SAMPLE]]
    if other_llm:
        answers = ask_llm(settings, [step.caption for step in sample])
        sample = [e._replace(goals=goals) for e, goals in zip(sample, answers, strict=True)]

    paid = [] if other_llm else [each._replace(goals=[each.paid]) for each in steps if each.paid]
    result = {
        "version": QUALITY_VERSION,
        "steps": agent.steps,
        "episodes": len(episodes),
        "states": len(sample),
        "suggested": judge.table(sample),
        "rewarded": judge.table(paid),
        **judge.gaps(sample),
    }
    if not states and all(key in PLACEMENT for key in changed):
        folder.add_json(QUALITY_FILE, result)
    return result


class _Judge:
    """Judges each goal by the game's verdict on the transition caption that would achieve it."""

    def __init__(self, settings: Settings, envs: BatchedEnv, similarity: Similarity) -> None:
        self._envs = envs
        self._similarity = similarity
        self._threshold = settings.threshold
        self._meanings: dict[str, int | None] = {}

    def table(self, steps: Sequence[Step]) -> dict[str, Any] | None:
        """Tallies goals by verdict, once for each state that has them. Returns None if none has."""
        goals: dict[Verdict, Counter[str]] = {verdict: Counter() for verdict in Verdict}
        for step, goal, meaning in self._read(steps):
            verdict = Verdict.IMPOSSIBLE if meaning is None else Verdict(step.verdicts[meaning])
            goals[verdict][goal] += 1
        total = sum(each.total() for each in goals.values())
        if not total:
            return None
        names = {verdict.name.lower(): each for verdict, each in goals.items()}
        return {
            "goals": total,
            "percent": {name: 100 * each.total() / total for name, each in names.items()},
            "commonest": {
                name: {goal: 100 * count / total for goal, count in each.most_common(EXAMPLES)}
                for name, each in names.items()
            },
        }

    def gaps(self, steps: Sequence[Step]) -> dict[str, list[str]]:
        """Lists the achievements that no goal named, and which of them were within reach."""
        envs = self._envs
        named = {envs.deeds[each] for _, _, each in self._read(steps) if each is not None}
        good = np.any([step.verdicts == Verdict.GOOD for step in steps], axis=0)
        reachable = set(np.array(envs.deeds)[good])
        missing = {
            name: goals for name, goals in envs.achievement_goals.items() if named.isdisjoint(goals)
        }
        return {
            "never_suggested": list(missing),
            "missed_within_reach": [name for name in missing if reachable & set(missing[name])],
        }

    def _read(self, steps: Sequence[Step]) -> Iterable[tuple[Step, str, int | None]]:
        goals = {goal for step in steps for goal in step.goals}
        new = sorted(goals - self._meanings.keys())
        if new:
            similarities = self._similarity.scores(self._envs.deeds, new).T
            for goal, row in zip(new, similarities, strict=True):
                self._meanings[goal] = int(row.argmax()) if row.max() > self._threshold else None
        return ((each, goal, self._meanings[goal]) for each in steps for goal in each.goals)
