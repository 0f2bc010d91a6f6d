"""The paper's table of goal quality, computed from the game's rules."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from actors.envs.base import Verdict
from actors.envs.registry import create_envs
from actors.goal_loop import GoalLoop
from actors.observers import Standing
from ellm.config import changed_keys, load_settings, values_of
from ellm.errors import InputError
from ellm.evaluation import load_agent
from ellm.run_folder import PLACEMENT, QUALITY_FILE, QUALITY_VERSION, RunFolder
from ellm.services import ask_llm
from ellm.settings import Settings
from reward_service.reward import Payout
from reward_service.service import Similarity

DEFAULT_SAMPLE = 200
EXAMPLES = 5


class Moment(NamedTuple):
    """A step of play."""

    caption: str
    verdicts: np.ndarray
    goals: Sequence[str]
    """As suggested, before the novelty filter."""
    paid: str


@dataclass
class _Witness:
    """Observes a goal loop, and adds to `moments`."""

    loop: GoalLoop
    moments: list[Moment]
    _before: list[tuple[str, np.ndarray]] = field(default_factory=list)

    def before_step(self, standing: Standing) -> None:
        envs, indices = self.loop.envs, standing.indices
        verdicts = envs.verdicts(indices).astype(np.uint8)
        self._before = list(zip(envs.captions_for_llm(indices), verdicts, strict=True))

    def after_step(self, standing: Standing, captions: list[str], payout: Payout) -> None:
        texts = self.loop.texts
        for state, goals, paid in zip(
            self._before, standing.suggested, payout.achieved, strict=True
        ):
            self.moments.append(Moment(*state, texts.names(goals), texts.texts[paid]))


def judge_run(folder: RunFolder, settings: Settings, states: int | None) -> dict[str, Any]:
    own = folder.settings()
    if not settings.pays_for_goals:
        raise InputError(f"{folder.location} was not paid for goals, so it has none to judge")
    if settings.env.name != "crafter":
        raise InputError(
            "goals are judged by Crafter's rules; for Housekeep, see `ellm housekeep accuracy`"
        )
    changed = changed_keys(settings, own)
    asking = [key for key in changed if key.startswith(("goals.", "llm."))]
    other_llm = any(not key.startswith(PLACEMENT) for key in asking)
    playing = settings
    if other_llm:
        playing = load_settings(settings, overrides=values_of(own, tuple(asking)))

    moments: list[Moment] = []
    with load_agent(folder, playing) as agent:
        episodes = agent.play(lambda loop, _: _Witness(loop, moments))
        assert agent.spec.similarity is not None
        judge = _Judge(settings, agent.spec.similarity)
    sample = moments
    if states or other_llm:
        order = np.random.default_rng(settings.seed).permutation(len(moments))
        sample = [moments[index] for index in order[: states or DEFAULT_SAMPLE]]
    if other_llm:
        answers = ask_llm(settings, [moment.caption for moment in sample])
        sample = [e._replace(goals=goals) for e, goals in zip(sample, answers, strict=True)]

    paid = [] if other_llm else [each._replace(goals=[each.paid]) for each in moments if each.paid]
    result = {
        "version": QUALITY_VERSION,
        "steps": agent.checkpoint.state["progress"]["steps"],
        "episodes": len(episodes),
        "states": len(sample),
        "suggested": judge.table(sample),
        "rewarded": judge.table(paid),
        **judge.gaps(sample),
    }
    if not states and all(key.startswith(PLACEMENT) for key in changed):
        folder.add_json(QUALITY_FILE, result)
    return result


class _Judge:
    """A goal stands for the transition caption that would achieve it."""

    def __init__(self, settings: Settings, similarity: Similarity) -> None:
        self._envs = create_envs(settings.env, 1)
        self._similarity = similarity
        self._threshold = settings.threshold
        self._meanings: dict[str, int | None] = {}

    def table(self, moments: Sequence[Moment]) -> dict[str, Any] | None:
        """Each goal counts once for each state that has it. None if there is no goal."""
        goals: dict[Verdict, Counter[str]] = {verdict: Counter() for verdict in Verdict}
        for moment, goal, meaning in self._read(moments):
            verdict = Verdict.IMPOSSIBLE if meaning is None else Verdict(moment.verdicts[meaning])
            goals[verdict][goal] += 1
        if not (total := sum(each.total() for each in goals.values())):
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

    def gaps(self, moments: Sequence[Moment]) -> dict[str, list[str]]:
        """The achievements that no goal named: when they were within reach, or in any state."""
        envs = self._envs
        named = {envs.deeds[each] for _, _, each in self._read(moments) if each is not None}
        good = np.any([moment.verdicts == Verdict.GOOD for moment in moments], axis=0)
        reachable = set(np.array(envs.deeds)[good])
        missing = {
            name: goals for name, goals in envs.achievement_goals.items() if named.isdisjoint(goals)
        }
        return {
            "never_suggested": list(missing),
            "missed_within_reach": [name for name in missing if reachable & set(missing[name])],
        }

    def _read(self, moments: Sequence[Moment]) -> Iterable[tuple[Moment, str, int | None]]:
        goals = {goal for moment in moments for goal in moment.goals}
        if new := sorted(goals - self._meanings.keys()):
            similarities = self._similarity.cosine(new, self._envs.deeds)
            for goal, row in zip(new, similarities, strict=True):
                self._meanings[goal] = int(row.argmax()) if row.max() > self._threshold else None
        return ((each, goal, self._meanings[goal]) for each in moments for goal in each.goals)
