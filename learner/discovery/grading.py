"""From the LLM's log-odds to verdicts. Its zero shifts with the setting, so nothing rests on it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from learner.discovery.catalogue import Entry, Verdict
from llm_service.strategies.phrases import fold, is_question, topic, without_modifiers

GOOD_ANCHORS = ("You do something useful.", "You make progress.")
BAD_ANCHORS = ("You fail.", "You break something.")
ANCHORS = (*GOOD_ANCHORS, *BAD_ANCHORS, "You walk around.", "You wait.")
"""Events that could happen anywhere. The LLM's answers for them set the scale of its grades."""

SURE = 0.3
"""Above this grade, a caption is a goal whatever its rivals."""
BAD = -0.25
BEST_RIVALS, NEAR_BEST = 2, 0.12
"""Otherwise it must be above 0, among so many of the best of its rivals, and so near the best."""
MANY_RIVALS, BEST_LEADERS = 5, 16
"""To lead fewer than so many says little, so such leaders must also be among their own best."""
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
    rivals: defaultdict[tuple[str, bool], list[tuple[float, Entry]]] = defaultdict(list)
    for entry in entries:
        entry.grade = grade(entry.margin or 0, anchors) + lift
        about = topic(entry.text)
        rivals[about if about[0] else (entry.text, False)].append((entry.grade, entry))
    small_leaders: list[Entry] = []
    for (thing, says_where), group in rivals.items():
        most = 1 if says_where else BEST_RIVALS  # a second place would only undo the first
        real = [value for value, each in group if _is_real(each)]
        for value, entry in group:
            better = [each for each in real if each > value]
            leads = len(better) < most and max(better, default=value) - value <= NEAR_BEST
            # A good deed is welcome where it is the step that the LLM had imagined.
            imagined = any(entry.achieves.values())
            good = value > (0 if leads or imagined else SURE) and not is_question(entry.text)
            entry.verdict = "goal" if good else below_goal(value)
            if good and not imagined and len(real) < MANY_RIVALS and _is_real(entry):
                small_leaders.append(entry)
        if says_where:
            _keep_best_place(thing, [each for _, each in group if _is_real(each)])
    _thin_out(small_leaders)


def _keep_best_place(thing: str, entries: list[Entry]) -> None:
    """However good the others are, "the" thing can be put in only one."""
    placings: set[str] = set()
    for entry in sorted(entries, key=lambda each: -(each.grade or 0)):
        placing, definite, _ = fold(entry.text).partition(f"the {thing} ")
        if definite and entry.verdict == "goal":
            entry.verdict = "neutral" if placing in placings else "goal"
            placings.add(placing)


def _thin_out(leaders: list[Entry]) -> None:
    """Those that differ only in a modifier, as one wand from another, take one place."""
    places: dict[str, int] = {}
    for entry in sorted(leaders, key=lambda each: -(each.grade or 0)):
        place = places.setdefault(without_modifiers(entry.text)[0], len(places))
        if place >= BEST_LEADERS and (entry.grade or 0) <= SURE:
            entry.verdict = "neutral"


def _is_real(entry: Entry) -> bool:
    return bool(entry.count) or not entry.imagined_from
