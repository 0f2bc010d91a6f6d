"""Tells the user what each event pays and why, and why a run is paid for nothing."""

from collections.abc import Mapping
from typing import Any

from actors.goals.discover.catalogue import Catalogue, Entry, is_wanted
from actors.goals.discover.grading import ANCHORS, HARMFUL, Scale
from actors.goals.discover.questions import Questions
from actors.goals.rewards import earned
from llm_service.queries import Exchange, exchange

SHOWN_MISSES, SHOWN_SITUATIONS = 3, 8


def row(
    entry: Entry, catalogue: Catalogue, penalty: float, ask: Questions | None
) -> dict[str, Any]:
    """Describes an entry for people. A `reward` is for an episode's first time, before rarity."""

    def priced(grade: float | None) -> Mapping[str, float | None]:
        reward = round(earned(entry.worth(grade), 1, penalty), 3)
        return {"grade": None if grade is None else round(grade, 3), "reward": reward}

    asked = sorted(
        entry.situations.keys() & entry.sensible.keys(), key=entry.situations.__getitem__
    )
    del asked[SHOWN_SITUATIONS // 2 : -SHOWN_SITUATIONS // 2]
    return {
        "caption": entry.text,
        "count": entry.count,
        **priced(entry.grade),
        "graded_by": entry.graded_by,
        "verdict": _verdict(entry),
        "paid": entry.paid,
        "situations": [{"when": e, **priced(entry.situations[e])} for e in reversed(asked)],
        "outdone_by": entry.outdone_by,
        "exchanges": [
            {"question": each.question, "answer": each.answer}
            for each in exchanges(entry, ask, [*asked[-1:], *asked[:1]])
        ],
        "relevant_to": [catalogue.facts[e].text for e in entry.relevant_to if e in catalogue.facts],
        "imagined_from": entry.imagined_from,
    }


def exchanges(entry: Entry, ask: Questions | None, sentences: list[str]) -> list[Exchange]:
    """Returns what the LLM was asked about an entry, at all and under these sentences."""
    if ask is None or entry.margin is None:
        return []
    found = [exchange(ask.grade(entry.text), (str(entry.margin),))]
    for each in sentences:
        found.append(exchange(ask.grade(entry.text, each), (str(entry.sensible[each]),)))
        if each in entry.because:
            found.append(exchange(ask.because(entry.text, each), (str(entry.because[each]),)))
    return found


def _verdict(entry: Entry) -> str:
    if entry.best_grade > 0 and entry.graded_by != "stand-in":
        return "goal"
    least = 0 if entry.graded_by == "user" else HARMFUL
    return "bad" if entry.best_grade < least else "neutral"


def distrust(catalogue: Catalogue) -> str | None:
    """Says what is wrong, if the LLM has been asked and does not tell good from bad."""
    if not catalogue.questions or Scale.fit(catalogue.anchors):
        return None
    said = {text: f"{margin:+.1f}" for text, margin in catalogue.anchors.items()}
    answers = ", ".join(f"{each!r} {said.get(each, 'no answer')}" for each in ANCHORS)
    return (
        "no caption can be a goal, since the LLM answers alike for good and bad events. Its "
        f"log-odds of Yes are: {answers}. Try `ellm doctor`, or another model or `description`."
    )


def why_unpaid(catalogue: Catalogue) -> str:
    met = [each for each in catalogue.entries.values() if each.count]
    if not met:
        return (
            "no transition has had a caption. Either the agent does nothing of note, or "
            'caption_transition() always gives "".'
        )
    if any(map(is_wanted, met)):
        return "the goals were found only after they last happened. Train for more steps."
    met.sort(key=lambda each: -each.best_grade)
    best = "; ".join(f"{each.text!r} ({each.best_grade:.2f})" for each in met[:SHOWN_MISSES])
    return (
        f"none of the {len(met):,} captions met so far is graded as worth doing. The nearest "
        f"misses are {best}. Check the environment's `description`, and see `ellm discoveries`."
    )
