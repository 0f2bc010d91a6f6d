"""From the LLM's log-odds to verdicts. Its zero shifts with the setting, so nothing rests on it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from learner.discovery.catalogue import Entry, Verdict
from llm_service.strategies.phrases import topic

GOOD_ANCHORS = ("You do something useful.", "You make progress.")
BAD_ANCHORS = ("You fail.", "You break something.")
ANCHORS = (*GOOD_ANCHORS, *BAD_ANCHORS, "You walk around.", "You wait.")
"""Events that could happen anywhere. The LLM's answers for them set the scale of its grades."""

SURE = 0.3
"""Above this grade, a caption is a goal whatever its rivals."""
BAD = -0.25
BEST_RIVALS, NEAR_BEST = 2, 0.12
"""Otherwise it must be above 0, among so many of the best of its rivals, and so near the best."""
LEAST_SPAN = 0.5
LEAST_BEST, MOST_LIFT = 0.2, 0.25
"""Where the LLM is lukewarm about all that can happen, grades are lifted until the best is this."""


def grade(margin: float, anchors: Mapping[str, float]) -> float:
    """0 is the anchors' mean, and the good ones are 1 above the bad ones."""
    good, bad = (fmean(anchors[each] for each in side) for side in (GOOD_ANCHORS, BAD_ANCHORS))
    return (margin - fmean(anchors.values())) / max(good - bad, LEAST_SPAN)


def below_goal(value: float) -> Verdict:
    return "bad" if value < BAD else "neutral"


def rank(entries: Sequence[Entry], anchors: Mapping[str, float]) -> None:
    """Gives each its grade and verdict. Rivals are captions about the same thing.

    What has never happened takes no place from what has, unless the environment lists it.
    """
    margins = [each.margin or 0 for each in entries if _is_real(each)]
    lift = min(max(LEAST_BEST - grade(max(margins), anchors), 0), MOST_LIFT) if margins else 0
    rivals: defaultdict[object, list[tuple[float, Entry]]] = defaultdict(list)
    for entry in entries:
        entry.grade = grade(entry.margin or 0, anchors) + lift
        about = topic(entry.text)
        rivals[about if about[0] else entry.text].append((entry.grade, entry))
    for group in rivals.values():
        real = [value for value, each in group if _is_real(each)]
        for value, entry in group:
            better = [each for each in real if each > value]
            leads = len(better) < BEST_RIVALS and max(better, default=value) - value <= NEAR_BEST
            # A good deed is welcome where it is the step that the LLM had imagined.
            leads |= any(entry.achieves.values())
            entry.verdict = "goal" if value > (0 if leads else SURE) else below_goal(value)


def _is_real(entry: Entry) -> bool:
    return bool(entry.count) or not entry.imagined_from
