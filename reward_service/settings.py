"""Settings of the similarity reward."""

from typing import Annotated

from pydantic import Field

from ellm_common.parts import NO_OPTIONS, OptionValues, PartKind
from ellm_common.settings import OnlyWith, Options, Patterns, Role

MATCHER = PartKind(
    "reward.matcher",
    "reward.options",
    "reward_service.matchers:Matcher",
    {"cosine": "reward_service.matchers:Cosine", "judge": "reward_service.matchers:Judge"},
)


_WITH_MATCHING = OnlyWith(
    "goals other than discovered ones, which need no matching",
    lambda run: run.goals.strategy != "discover" or not run.asks_llm,
)


class RewardSettings(Options):
    matcher: Annotated[str, MATCHER, _WITH_MATCHING] = "cosine"
    """What scores a caption against a goal: `cosine`, the LLM as `judge`, or `module:Class`."""
    options: OptionValues = NO_OPTIONS
    """Your matcher's own settings."""
    encoder: Annotated[str, Role.INPUT] = Field(
        default="sentence-transformers/all-MiniLM-L6-v2", min_length=1
    )
    """A sentence-transformers model: a Hugging Face name or a local folder."""
    revision: Annotated[str | None, Role.INCIDENTAL] = None
    """A branch, tag or commit of the encoder. By default, the copy already downloaded."""
    threshold: Annotated[float, Role.EVALUATION] = Field(default=0.99, ge=0, lt=1)
    """The matcher's score that a caption must exceed to achieve a goal."""
    game_weight: float = Field(default=0.0, ge=0)
    """The environment's own reward, times this, is added to the method's in pretraining."""
    penalty: float = Field(default=0.0, ge=0, le=1)
    """What a captioned transition costs if it is similar to no suggested goal, achieved or not."""
    rarity: float = Field(default=0.5, ge=0, le=1)
    """A goal pays (the share of recent episodes that achieved it) to the power of minus this."""
    repeats: int = Field(default=5, ge=0, le=100)
    """How many more times in an episode an achieved goal pays 0.2, while it is suggested."""
    once: Annotated[
        Patterns, OnlyWith("reward.repeats above 0", lambda run: run.reward.repeats)
    ] = ()
    """Deeds whose repeats do not pay, such as `make *, sleep`. `*` is any text."""
    gpus: Annotated[float | None, Role.PLACEMENT] = Field(default=None, ge=0, le=1)
    """The reward actor's share of a GPU. By default, 0.1 if one has room for it."""
