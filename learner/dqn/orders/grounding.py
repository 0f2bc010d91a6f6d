"""Turns an order in free words into one of the goals that an agent knows."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from actors.goals.discover.phrases import plain
from actors.goals.discover.questions import Questions
from llm_service.client import LLMAccess, QueryClient
from llm_service.queries import Odds, YesNo
from llm_service.strategies.templates import PromptTemplate, load_templates
from reward_service.similarity import Similarity

SHORTLIST = 6
"""The LLM is asked about this many known goals nearest to the order, and the nearest of all."""
QUESTION_WEIGHTS, NEARNESS_WEIGHT = (1, 1, 0.25), 2
FITS = 2.4
"""The least score of a goal that carries an order out: its weighted log-odds and cosine."""


def ground(
    order: str,
    known: Sequence[str],
    similarity: Similarity,
    llm: Callable[[], LLMAccess],
    listed: Mapping[str, str | None] | None = None,
    description: str = "",
) -> str | None:
    """Returns the goal to play, or None if the LLM finds that no goal carries the order out.

    An order for something `listed` is played as that says, and never as a known goal near it.
    """
    order = plain(order)
    known_plain = {plain(goal): goal for goal in known}
    listed_plain = {plain(text): goal for text, goal in (listed or {}).items()}
    played_as = {text: goal for text, goal in listed_plain.items() if goal or _names(order, text)}
    played_as |= known_plain
    if order in played_as or not played_as:
        return played_as.get(order)
    skills = list(played_as)
    client = QueryClient(llm())
    nearness = similarity.embed(skills) @ similarity.embed([order])[0]
    nearest = (-nearness).argsort().tolist()
    nearest_known = [at for at in nearest if skills[at] in known_plain][:SHORTLIST]
    ask = Questions(load_templates(None), description)
    checks = {
        e: _checks(ask, order, skills[e]) for e in dict.fromkeys([nearest[0], *nearest_known])
    }
    answers = client.answers([query for each in checks.values() for query in each])
    margins = np.nan_to_num([[query.margin(answers) for query in each] for each in checks.values()])
    scores = margins @ QUESTION_WEIGHTS + NEARNESS_WEIGHT * nearness[[*checks]]
    return played_as[skills[[*checks][scores.argmax()]]] if scores.max() >= FITS else None


def _checks(ask: Questions, order: str, skill: str) -> list[Odds]:
    """Asks if a skill does what is ordered, and grades it as an event under that order."""
    template = PromptTemplate(Path(__file__).with_name("fits.txt").read_text().strip())
    fits = YesNo(*template.options({}, {"order": order, "skill": skill}, YesNo.goals))
    sentence = f"Your order: {order}."
    return [fits, ask.grade(skill, sentence), ask.because(skill, sentence)]


def _names(order: str, deed: str) -> bool:
    """Tells whether the order has most of the deed's words.

    An environment can list deeds that make no sense, which must not draw an order by mere nearness.
    """
    words = set(deed.split())
    return len(words & set(order.split())) > len(words) / 2
