"""Tells the user why a run with discovered goals is paid for nothing."""

from actors.goals.discover.catalogue import Catalogue
from actors.goals.discover.grading import BAD_ANCHORS, GOOD_ANCHORS, Scale

SHOWN_MISSES = 3


def distrust(catalogue: Catalogue) -> str | None:
    """Says what is wrong, if the LLM has been asked and does not tell good from bad."""
    if not catalogue.questions or Scale.fit(catalogue.anchors):
        return None
    said = {text: f"{margin:+.1f}" for text, margin in catalogue.anchors.items()}
    answers = ", ".join(f"{e!r} {said.get(e, 'no answer')}" for e in GOOD_ANCHORS + BAD_ANCHORS)
    return (
        "no caption can be a goal, since the LLM answers alike for good and bad events. Its "
        f"log-odds of Yes are: {answers}. Try `ellm doctor`, or another model or `description`."
    )


def why_unpaid(catalogue: Catalogue, reached_goal: bool) -> str | None:
    """Returns None if an actor has `reached_goal`, since the catalogue is then not the cause."""
    if reached_goal:
        return None
    return f"no goal has been reached: {_cause(catalogue)}"


def _cause(catalogue: Catalogue) -> str:
    met = [each for each in catalogue.entries.values() if each.count]
    if not met:
        return (
            "no transition has had a caption. Either the agent does nothing of note, or "
            'caption_transition() always gives "".'
        )
    if any(each.verdict == "goal" for each in met):
        return (
            "the goals were found after they last happened, too late to pay. Train for more steps."
        )
    graded = [each for each in met if each.margin is not None]
    if not graded:
        return f"the LLM has graded none of the {len(met):,} captions met so far."
    graded.sort(key=lambda each: -(each.grade or 0))
    best = "; ".join(f"{each.text!r} ({each.grade or 0:.2f})" for each in graded[:SHOWN_MISSES])
    return (
        f"the LLM finds none of the {len(met):,} captions met so far worth doing. "
        f"A goal needs a grade above 0, and the nearest misses are {best}. "
        "Check the environment's `description`, and see `ellm discoveries`."
    )
