"""The kinds of question that a backend answers, and how an answer becomes goals."""

import dataclasses
import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from llm_service.errors import LLMRefusedError, UnreadableError
from llm_service.parsing import Reply, is_answer, parse_goals

Goals = tuple[str, ...]
NO_GOAL = ""
MOST_SHOWN = 2000
CERTAIN = 40.0
"""Log-odds beyond this are a server's way to say "never", and their size means nothing."""
LEAST_LOG_PROBABILITY = -9999.0

# Part of every cache key. Raise it when the same reply would be read as other goals.
READING_VERSION = 1


@dataclass(frozen=True)
class Choice:
    """A prompt, answered by how likely the model finds each of its continuations."""

    prefix: str
    """The start of the prompt, shared with other queries: backends compute it once."""
    question: str
    """The rest of the prompt."""
    continuations: tuple[str, ...]
    """The texts to score after the prompt."""
    goals: Goals
    """The goal, or part of one, that each continuation stands for; "" for none."""
    min_probability: float = 0.5
    """The share of probability with which a runner-up is a goal too."""

    undecided: ClassVar[Goals] = ()
    """The answer that stands in for a reply that cannot be understood."""

    def __post_init__(self) -> None:
        for name in ("continuations", "goals"):  # a list would not hash
            object.__setattr__(self, name, tuple(getattr(self, name)))

    @property
    def texts(self) -> list[str]:
        """The whole prompt, followed by each continuation in turn."""
        return [self.prefix + self.question + each for each in self.continuations]

    def read(self, log_probabilities: Sequence[float]) -> Goals:
        """Returns the likeliest goal, then any other whose share reaches `min_probability`.

        A goal of "" stands for none, and wins only with a majority.

        Args:
            log_probabilities: The score of each continuation.
        """
        log_probabilities = _finite(log_probabilities)
        top = max(log_probabilities)
        weights = [math.exp(value - top) for value in log_probabilities]
        options = [pair for pair in zip(weights, self.goals, strict=True) if pair[1] != NO_GOAL]
        total = sum(weight for weight, _ in options)
        if total < sum(weights) / 2:
            return ()
        ranked = sorted(options, key=lambda pair: -pair[0])
        floor = min(ranked[0][0], self.min_probability * total)
        return tuple(goal for weight, goal in ranked if weight >= floor)


@dataclass(frozen=True)
class Odds(Choice):
    """A choice between two continuations. Its answer is a `margin`, and no goal."""

    undecided: ClassVar[Goals] = ("nan",)

    def margin(self, answers: "Answers") -> float:
        """Returns the log-odds of the first continuation, such as Yes, or NaN for an unclear reply.

        Args:
            answers: The LLM's answers, by query.
        """
        return float(answers[self][0])

    def read(self, log_probabilities: Sequence[float]) -> Goals:
        """Returns the margin as text, which is how the cache keeps it.

        Args:
            log_probabilities: The scores of the two continuations.
        """
        first, second = _finite(log_probabilities)
        return (repr(float(first - second)),)


@dataclass(frozen=True)
class YesNo(Odds):
    """A yes/no question. Its answer is a `margin` and no goal, so the strategy must read it."""

    continuations: tuple[str, ...] = (" Yes", " No")
    goals: Goals = ("Yes", "No")


def _finite(log_probabilities: Sequence[float]) -> list[float]:
    """Replaces infinite scores by a floor. Raises on NaN, or if the best score is infinite."""
    if any(map(math.isnan, log_probabilities)) or math.isinf(max(log_probabilities)):
        raise LLMRefusedError("the model's scores are not finite; try another llm.dtype")
    return [LEAST_LOG_PROBABILITY if math.isinf(each) else each for each in log_probabilities]


@dataclass(frozen=True)
class Completion:
    """A prompt, answered by free-form text that ends at `stop`."""

    prefix: str
    """The start of the prompt, shared with other queries."""
    question: str
    """The rest of the prompt. It may end in the first bullet."""
    temperature: float = 0.0
    """The sampling temperature."""
    max_tokens: int = 200
    """The most tokens in a reply."""
    stop: str = "\n\n"
    """The text that ends a reply: by default, a blank line."""

    undecided: ClassVar[Goals] = ()
    """The answer that stands in for a reply that cannot be understood."""

    @property
    def seed(self) -> int:
        """The sampling seed, which depends on the prompt alone and not on its batch."""
        return int.from_bytes(hashlib.sha256((self.prefix + self.question).encode()).digest()[:4])

    def read(self, reply: Reply | str) -> Goals:
        """Returns a reply's goals in lower case, dropping those of over 8 words.

        They are its bulleted or numbered lines, or else its entries between commas.

        Args:
            reply: What the model wrote.
        """
        reply = Reply(reply) if isinstance(reply, str) else reply
        return parse_goals(reply, opening=(self.prefix + self.question).rpartition("\n")[2])

    def understand(self, reply: Reply | str) -> Goals | UnreadableError:
        """Returns what `read` does, or an error if the reply makes no sense.

        Args:
            reply: What the model wrote.
        """
        text = reply if isinstance(reply, str) else reply.text
        goals = self.read(reply)
        if goals or is_answer(text, one_line=self.stop == "\n"):
            return goals
        return UnreadableError(f"it replied {text.strip()[:80]!r}")


Query = Choice | Completion
Answers = Mapping[Query, Goals]


class Exchange(NamedTuple):
    """A query and its answer, for people to read."""

    examples: str
    question: str
    answer: str


def exchange(query: Query, goals: Goals) -> Exchange:
    answer = ", ".join(goals) or "no goal"
    if isinstance(query, Odds):
        margin, (first, second) = query.margin({query: goals}), query.goals
        answer = f"{first if margin > 0 else second} (log-odds of {first.lower()}: {margin:+.1f})"
        if math.isnan(margin):
            answer = f"neither {first} nor {second}"
    question = query.question
    if type(query) is Odds:
        question += f" [{' |'.join(f' {each.strip()}' for each in query.continuations)} ]"
    return Exchange(query.prefix[-MOST_SHOWN:], question[-MOST_SHOWN:], answer)


def cache_key(model_identity: str, query: Query) -> str:
    """Returns a digest of all that changes a query's goals, its class and field names included."""
    fields = [READING_VERSION, model_identity, type(query).__name__, dataclasses.asdict(query)]
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
