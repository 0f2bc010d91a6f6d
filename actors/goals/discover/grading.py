"""Turns the LLM's log-odds into verdicts, on a scale that some anchor events set."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple, Self

from actors.goals.discover.catalogue import Entry, Verdict
from actors.goals.discover.phrases import is_question, outline, topic, without_modifiers
from llm_service.queries import CERTAIN

GOOD_ANCHORS = ("You do something useful.", "You make progress.")
BAD_ANCHORS = ("You fail.", "You break something.")
IDLE_ANCHORS = ("You walk around.", "You wait.")
ANCHORS = (*GOOD_ANCHORS, *BAD_ANCHORS, *IDLE_ANCHORS)
"""These events could happen anywhere. The LLM's answers for them set the scale of its grades."""

REACH = 4.0
"""An anchor counts up to so many nats from its partner, and from where Yes turns to No."""
LEAST_GAP, AMPLE_GAP = 0.2, 2.0
"""The good anchors must lead the bad ones by half the LLM's lean, within these bounds."""
LEAST_SPAN = 0.5

SURE = 0.3
"""Above this grade, a caption is a goal whatever its rivals."""
BAD = -0.25
BEST_RIVALS, NEAR_BEST = 2, 0.12
"""Below `SURE`, a goal must be above 0, among this many best rivals, and this near the best."""
MANY_RIVALS, BEST_LEADERS = 5, 16
"""A goal that leads fewer rivals than this must also be among this many best such leaders."""
LEAST_BEST, MOST_LIFT = 0.2, 0.25
"""Where the LLM is lukewarm about all that can happen, grades are lifted until the best is this."""
MOST_LIFT_NATS = 1.0
"""The largest lift in nats, so that a decisive LLM's plain No is never lifted to a goal."""


class Scale(NamedTuple):
    """Maps log-odds to grades: 0 is the anchors' mean, and good anchors are 1 above bad ones."""

    zero: float
    span: float

    @classmethod
    def fit(cls, anchors: Mapping[str, float]) -> Self | None:
        """Returns None if the LLM's log-odds for the anchors do not tell good from bad."""
        good, bad, idle = (
            _level([anchors[each] for each in pair if each in anchors])
            for pair in (GOOD_ANCHORS, BAD_ANCHORS, IDLE_ANCHORS)
        )
        # A side whose answers have no size mirrors the other.
        if good is not None and (bad is None or bad < -CERTAIN):
            bad = -abs(good)
        if bad is not None and (good is None or good > CERTAIN):
            good = abs(bad)
        if good is None or bad is None:
            return None
        if idle is None or abs(idle) > CERTAIN:
            idle = (good + bad) / 2
        lean = _clip(0, bad, good)  # 0 if it says Yes to the good ones and No to the bad
        if good - bad < _clip(abs(lean) / 2, LEAST_GAP, AMPLE_GAP) or abs(lean) > CERTAIN:
            return None
        good, bad, idle = (_clip(each, lean - REACH, lean + REACH) for each in (good, bad, idle))
        return cls(fmean([good, bad, idle]), max(good - bad, LEAST_SPAN))

    def grade(self, margin: float) -> float:
        return _clip(margin - self.zero, -CERTAIN, CERTAIN) / self.span


def _level(margins: Sequence[float]) -> float | None:
    """Returns the mean of a pair of anchors, or the milder one if they are far apart."""
    if not margins:
        return None
    if max(margins) - min(margins) > REACH:
        mildest = min(map(abs, margins))
        margins = [each for each in margins if abs(each) == mildest]
    return fmean(margins)


def _clip(value: float, lowest: float, highest: float) -> float:
    return min(max(value, lowest), highest)


def below_goal(value: float) -> Verdict:
    return "bad" if value < BAD else "neutral"


def rank(entries: Sequence[Entry], anchors: Mapping[str, float]) -> None:
    """Gives each entry its grade and verdict. Rivals are captions about the same thing.

    What has never happened takes no place from what has, unless the environment lists it.
    Near-duplicates take one place between them.
    """
    scale = Scale.fit(anchors)
    if scale is None:
        for entry in entries:
            entry.grade, entry.verdict = None, "unknown"
        return
    lift = _lift(entries, scale)
    rivals: defaultdict[tuple[str, bool], list[tuple[float, Entry]]] = defaultdict(list)
    for entry in entries:
        entry.grade = scale.grade(entry.margin or 0) + lift
        about = topic(entry.text)
        rivals[about if about[0] else (entry.text, False)].append((entry.grade, entry))
    small_leaders: list[Entry] = []
    for (thing, says_where), group in rivals.items():
        most = 1 if says_where else BEST_RIVALS  # a second place would only undo the first
        ascending = sorted(group, key=lambda pair: pair[0])
        real = {outline(each.text): value for value, each in ascending if _is_real(each)}
        best = max(real.values(), default=0)
        for value, entry in group:
            own = outline(entry.text)
            better = sum(each > value for kind, each in real.items() if kind != own)
            leads = better < most and best - value <= NEAR_BEST
            # A good deed is welcome where it is the step that the LLM had imagined.
            imagined = any(entry.achieves.values())
            good = value > (0 if leads or imagined else SURE) and not is_question(entry.text)
            entry.verdict = "goal" if good else below_goal(value)
            if good and not imagined and len(real) < MANY_RIVALS and _is_real(entry):
                small_leaders.append(entry)
        if says_where:
            _keep_best_place(thing, [each for _, each in group if _is_real(each)])
    _thin_out(small_leaders)


def _lift(entries: Sequence[Entry], scale: Scale) -> float:
    grades = [scale.grade(each.margin or 0) for each in entries if _is_real(each)]
    shortfall = max(LEAST_BEST - max(grades, default=LEAST_BEST), 0)
    return min(shortfall, MOST_LIFT, MOST_LIFT_NATS / scale.span)


def _keep_best_place(thing: str, entries: list[Entry]) -> None:
    """Keeps only the best-graded place for "the" thing as a goal, since it can be in only one."""
    best: dict[str, str] = {}
    for entry in sorted(entries, key=lambda each: -(each.grade or 0)):
        text = outline(entry.text)
        placing, definite, _ = text.partition(f"the {thing} ")
        if definite and entry.verdict == "goal" and best.setdefault(placing, text) != text:
            entry.verdict = "neutral"


def _thin_out(leaders: list[Entry]) -> None:
    """Demotes weak leaders beyond the best few. Those that differ only in a modifier count once."""
    places: dict[str, int] = {}
    for entry in sorted(leaders, key=lambda each: -(each.grade or 0)):
        place = places.setdefault(without_modifiers(entry.text)[0], len(places))
        if place >= BEST_LEADERS and (entry.grade or 0) <= SURE:
            entry.verdict = "neutral"


def _is_real(entry: Entry) -> bool:
    return bool(entry.count) or not entry.imagined_from
