"""Turns an order in free words into one of the goals that an agent knows."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from llm_service.client import LLMAccess, QueryClient
from llm_service.queries import Choice, YesNo
from llm_service.strategies.templates import PromptTemplate
from reward_service.similarity import Similarity

SHORTLIST = 6
"""The LLM is asked about this many known goals nearest to the order, and the nearest of all."""
NEARNESS_WEIGHT, FITS = 5, 1.0
"""A goal fits if the log-odds of the LLM's yes and its weighted cosine add up to more than this."""
CLOSE = 1.0
"""The LLM chooses among the fitting goals whose scores are within this of the best."""


def ground(
    order: str,
    known: Sequence[str],
    similarity: Similarity,
    llm: Callable[[], LLMAccess],
    listed: Mapping[str, str | None] | None = None,
) -> str | None:
    """Returns the goal to play, or None if the LLM finds that no goal carries the order out.

    An order for something `listed` is played as that says, and never as a known goal near it.
    """
    order = _plain(order)
    known_plain = {_plain(goal): goal for goal in known}
    listed_plain = {_plain(text): goal for text, goal in (listed or {}).items()}
    plain = {text: goal for text, goal in listed_plain.items() if goal or _names(order, text)}
    plain |= known_plain
    if order in plain or not plain:
        return plain.get(order)
    skills = list(plain)
    client = QueryClient(llm())
    nearness = similarity.embed(skills) @ similarity.embed([order])[0]
    nearest = (-nearness).argsort().tolist()
    nearest_known = [at for at in nearest if skills[at] in known_plain][:SHORTLIST]
    checks = {
        at: YesNo(*_prompt("fits", {"order": order, "skill": skills[at]}, YesNo.goals))
        for at in dict.fromkeys([nearest[0], *nearest_known])
    }
    answers = client.answers(list(checks.values()))
    scores = {
        skills[at]: checks[at].margin(answers) + NEARNESS_WEIGHT * nearness[at] for at in checks
    }
    least = max([FITS, *(score - CLOSE for score in scores.values())])
    fitting = sorted(skill for skill in scores if scores[skill] > least)
    if len(fitting) > 1:
        asked = _prompt(
            "choose", {"skills": ", ".join(fitting), "order": order}, [f"{e}\n" for e in fitting]
        )
        choice = Choice(*asked, tuple(fitting), 1)
        fitting = list(client.answers([choice])[choice])
    return plain[fitting[0]] if fitting else None


def _names(order: str, deed: str) -> bool:
    """Tells whether the order has most of the deed's words.

    An environment can list deeds that make no sense, which must not draw an order by mere nearness.
    """
    words = set(deed.split())
    return len(words & set(order.split())) > len(words) / 2


def _prompt(
    name: str, asked: dict[str, str], answers: Sequence[str]
) -> tuple[str, str, tuple[str, ...]]:
    text = Path(__file__).with_name(f"{name}.txt").read_text().strip()
    return PromptTemplate(text).options({}, asked, answers)


def _plain(text: str) -> str:
    return " ".join(text.lower().split()).rstrip(".!")
