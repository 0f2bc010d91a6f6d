"""Turns an order in free words into one of the goals that an agent knows."""

from collections.abc import Callable, Sequence
from pathlib import Path

from actors.envs.batched import BatchedEnv
from learner.checkpoint import Checkpoint
from learner.dqn.frozen import FrozenPolicy
from llm_service.client import LLMAccess, QueryClient
from llm_service.queries import Choice, YesNo
from llm_service.strategies.templates import PromptTemplate
from reward_service.reward import Similarity

SHORTLIST = 6
"""The LLM is asked about so many goals: those nearest to the order."""
NEARNESS_WEIGHT, FITS = 5, 1.0
"""A goal fits if the log-odds of the LLM's yes and its weighted cosine add up to more than this."""
CLOSE = 1.0
"""The LLM chooses among those that fit within so much of the best."""


def known_goals(checkpoint: Checkpoint, envs: BatchedEnv) -> list[str]:
    """Those that it reached in training or, where that was not counted, those that it was given."""
    if book := FrozenPolicy.from_checkpoint(checkpoint).book.goals:
        return sorted(each.text for each in book)
    counts = checkpoint.state.get("monitor", {}).get("goals", {}).get("goals", {})
    given = checkpoint.state["texts"]
    reached = [goal for goal in counts if any(counts[goal]["reached"])]
    return sorted(reached or {*given} & {*envs.deeds} or given)


def ground(
    order: str,
    known: Sequence[str],
    similarity: Similarity,
    llm: Callable[[], LLMAccess],
) -> str | None:
    """None if the LLM finds that no known goal carries it out."""
    plain = {_plain(goal): goal for goal in known}
    if (order := _plain(order)) in plain or not plain:
        return plain.get(order)
    skills, client = list(plain), QueryClient(llm())
    nearness = similarity.embed(skills) @ similarity.embed([order])[0]
    checks = {
        at: YesNo(*_prompt("fits", {"order": order, "skill": skills[at]}, YesNo.goals))
        for at in (-nearness).argsort()[:SHORTLIST]
    }
    answers = client.answers(list(checks.values()))
    scores = {
        skills[at]: checks[at].margin(answers) + NEARNESS_WEIGHT * nearness[at] for at in checks
    }
    least = max(FITS, max(scores.values()) - CLOSE)
    fitting = sorted(skill for skill in scores if scores[skill] > least)
    if len(fitting) > 1:
        asked = _prompt(
            "choose", {"skills": ", ".join(fitting), "order": order}, [f"{e}\n" for e in fitting]
        )
        choice = Choice(*asked, tuple(fitting), 1)
        fitting = list(client.answers([choice])[choice])
    return plain[fitting[0]] if fitting else None


def _prompt(
    name: str, asked: dict[str, str], answers: Sequence[str]
) -> tuple[str, str, tuple[str, ...]]:
    text = Path(__file__).with_name(f"{name}.txt").read_text().strip()
    return PromptTemplate(text).options({}, asked, answers)


def _plain(text: str) -> str:
    return " ".join(text.lower().split()).rstrip(".!")
