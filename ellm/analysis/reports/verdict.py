"""Says in plain words whether the LLM helps, where the runs have ELLM and its control."""

import math
from collections import Counter
from collections.abc import Sequence

from ellm.analysis.reports.comparisons import are_comparable, by_place, lead
from ellm.analysis.reports.estimates import FEWEST_SEEDS, estimate
from ellm.analysis.reports.groups import Group
from ellm.analysis.reports.labels import EXPERIMENT
from ellm.analysis.reports.readings import Reader
from ellm.analysis.reports.tables import number
from ellm.config.fields import changed_keys

HELPS = "The LLM helps on {}."
HARMS = "The LLM does harm on {}."
UNSHOWN = "These runs do not show that the LLM helps on {}."
TOO_FEW = "There are too few seeds to tell whether the LLM helps on {}."

_OF_THE_LLM = ("method", "steps", "llm.", "env.description", "env.survey")
"""A control is expected to differ in these settings."""
_OF_THE_PROBLEM = (
    "env.",
    "eval.",
    "reward.",
    "bonus.",
    "goals.grades",
    "goals.deny",
    "goals.filter",
)
"""A lead may come from these settings as well as from the LLM. Others may be tuned for each."""
_IN_WORDS = {
    "everything": "without an LLM",
    "shuffled": "with the LLM's grades shuffled",
    "random": "for random play",
    "game": "with the game's own reward",
}


def verdict(groups: Sequence[Group], reader: Reader) -> list[str]:
    """Returns the answer, and then its figures for each environment.

    It has no lines unless some environment has just one group each of ELLM and its control.
    """
    judged: list[tuple[str, str, str]] = []
    for place, alike in by_place(groups).items():
        ours = _only(alike, "ellm")
        rivals = [group for group in alike if ours and are_comparable(ours, group)]
        others = {method: group for method in _IN_WORDS if (group := _only(rivals, method))}
        if ours and "everything" in others:
            answer, why = _judged(ours, others, reader)
            judged.append((answer, answer.format(place), f"{_figures(ours, others, reader)} {why}"))
    if len(judged) < 2:
        return [line for _, *lines in judged for line in lines]
    counts = Counter(answer for answer, _, _ in judged)
    overall = (
        answer.format(f"{counts[answer]} of {len(judged)} environments")
        for answer in (HELPS, HARMS, UNSHOWN, TOO_FEW)
        if counts[answer]
    )
    return [" ".join(overall), *(" ".join(lines) for _, *lines in judged)]


def _judged(ours: Group, others: dict[str, Group], reader: Reader) -> tuple[str, str]:
    """The LLM helps if ELLM surely beats both controls, and is ahead of random play."""
    leads = {method: lead(ours, group, reader)[0] for method, group in others.items()}
    mean, low, high = leads["everything"]
    if len({value for group in (ours, *others.values()) for value in reader.values(group)}) == 1:
        return (
            UNSHOWN,
            "Every run has the same figure: no agent got anywhere, or nothing is scored.",
        )
    differences = _differences(ours, others)
    unfair = [key for key in differences if key.startswith(_OF_THE_PROBLEM)]
    if unfair:
        return UNSHOWN, f"Besides the LLM, the runs differ in {', '.join(unfair)}."
    for seed in ours.seeds:
        if seed.final and seed.final.get("warning"):
            return UNSHOWN, f"A run of ELLM has warned: {seed.final['warning']}"
    if any(math.isnan(leads[e].low) for e in ("everything", "shuffled") if e in leads):
        return TOO_FEW, f"It takes at least {FEWEST_SEEDS} seeds of each."
    why = (
        f"ELLM's lead over the control without an LLM is {number(mean)}, with a 95% interval "
        f"from {number(low)} to {number(high)}."
    )
    if differences:
        why += f" The runs also differ in {', '.join(differences)}."
    if high < 0:
        return HARMS, why
    if low <= 0:
        return UNSHOWN, f"{why} That includes 0{'; more seeds would narrow it' * (low < high)}."
    if "random" in leads and (leads["random"].mean <= 0 or leads["random"].low <= 0):
        return UNSHOWN, f"{why} But ELLM does not clearly beat random play."
    if "shuffled" in leads and leads["shuffled"].low <= 0:
        return UNSHOWN, f"{why} But it does not clearly beat the shuffled grades."
    return HELPS, why


def _differences(ours: Group, others: dict[str, Group]) -> list[str]:
    """Returns the settings in which a control differs from ELLM, other than those of the LLM."""
    controls = [others[each] for each in ("everything", "shuffled") if each in others]
    keys = {key for each in controls for key in changed_keys(ours.settings, each.settings)}
    return sorted(key for key in keys.intersection(EXPERIMENT) if not key.startswith(_OF_THE_LLM))


def _figures(ours: Group, others: dict[str, Group], reader: Reader) -> str:
    def mean(group: Group) -> str:
        return number(estimate(reader.values(group)).mean)

    beside = ", ".join(f"{mean(group)} {_IN_WORDS[name]}" for name, group in others.items())
    return f"{reader.metric_of(ours).name}: {mean(ours)} with ELLM, {beside}."


def _only(alike: Sequence[Group], method: str) -> Group | None:
    found = [group for group in alike if group.method == method]
    return found[0] if len(found) == 1 else None
