"""Turns an order in free words into one of the goals that an agent knows."""

from collections.abc import Callable, Sequence
from pathlib import Path

from actors.envs.batched import BatchedEnv
from learner.checkpoint import Checkpoint
from learner.dqn.frozen import FrozenPolicy
from llm_service.client import LLMAccess, QueryClient
from llm_service.queries import NO_GOAL, Choice
from llm_service.strategies.templates import PromptTemplate
from reward_service.reward import Similarity

MOST_SKILLS = 32
"""The LLM chooses among so many: those nearest to the order."""
_PROMPT = Path(__file__).with_name("order.txt")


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
    description: str,
    similarity: Similarity,
    llm: Callable[[], LLMAccess],
) -> str | None:
    """None if the LLM finds that no known goal carries it out."""
    plain = {_plain(goal): goal for goal in known}
    if (order := _plain(order)) in plain or not plain:
        return plain.get(order)
    skills = list(plain)
    if len(skills) > MOST_SKILLS:
        nearness = similarity.embed(skills) @ similarity.embed([order])[0]
        skills = [skills[each] for each in sorted((-nearness).argsort()[:MOST_SKILLS])]
    fixed = {"description": " ".join(description.split()), "skills": ", ".join(skills)}
    asked = PromptTemplate(_PROMPT.read_text()).options(fixed, {"order": order}, [*skills, "none"])
    query, client = (
        Choice(*asked, (*map(plain.__getitem__, skills), NO_GOAL), 1),
        QueryClient(llm()),
    )
    while query not in (answers := client.poll([query])[0]):
        client.wait()
    return next(iter(answers[query]), None)


def _plain(text: str) -> str:
    return " ".join(text.lower().split()).rstrip(".!")
