"""Tells by its words what a field is for, and what must reach no caption."""

import re
from functools import lru_cache

from actors.envs.commands import sentences

CLOCK = "a clock"

_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+")
_REWARD = re.compile(
    r"reward|score|succe(?:ss|ed)|achievement|solved|victor"
    r"|^(?:r|rew|ret|lost|episode [rlt])$"
    r"|(?<!hit )(?<!health )(?<!life )(?<!way )(?<!magic )\b(?:points|pts)\b"
    r"|\b(?:returns?|won|wins?|winner|penalty|bonus|fitness|payoff|regret)\b"
    r"|goal (?:reached|achieved|met)|(?:reached|achieved|at) goal"
    r"|(?:task|mission|level|game) ?(?:complete|done|fail)"
)
_OUTCOME = re.compile(r"(?:task |game )?(?:succe\w+|won|win|victory|solved|lost|loss|lose|failure)")
_BOOKKEEPING = re.compile(
    r"^(?:(?:last|prev|previous) ?)?(?:action|command)(?: str| name| taken)?$|(?:^|ble |lid |gal )"
    r"(?:actions|commands|moves)$|\b(?:masks?|prob|discount|terminated|truncated|walkthrough|expert"
    r"|optimal|oracle)\b|^(?:terminal|final) |(?:^| )seed$|^(?:is )?done$"
)
_TALLY = re.compile(
    r"\b(?:score|reward)|\d+ points?\b(?! of)"
    r"|\b(?:turn|step|move|time|tick|frame)s?\W+\d[\d:./ ]*$"
    r"|\d+ (?:turn|step|move|second)s? (?:left|remain)",
    re.IGNORECASE,
)
"""Finds a sentence that gives the score or the time."""
_CLOCK = re.compile(
    r"\b(?:steps?|timesteps?|time|timer|timestamp|ticks?|frames?|elapsed|clock|moves|turns?"
    r"|episodes?|fps)\b|^t$"
)
_MESSAGE = re.compile(r"\b(?:messages?|msg|feedback|events?|log|caption)$")
_MISSION = re.compile(r"\b(?:mission|instructions?|task|task description|objective|quest|goal)$")


@lru_cache(maxsize=8192)
def in_words(name: str) -> str:
    """Spells `has_key` or `hasKey` as "has key"."""
    return " ".join(_WORD_BREAK.sub(" ", name).lower().split()) or name


@lru_cache(maxsize=4096)
def why_private(name: str, *, is_number: bool) -> str | None:
    """Says why a field of the env's own must reach no caption, by its name alone."""
    if _REWARD.search(name):
        return "the game's reward, score or success"
    if is_number and _CLOCK.search(name):
        return CLOCK
    if _BOOKKEEPING.search(name):
        return "not about the world"
    return None


@lru_cache(maxsize=4096)
def role_of(name: str) -> str | None:
    """Returns `message` or `mission`, if a field of texts is one of those by its name."""
    return "message" if _MESSAGE.search(name) else "mission" if _MISSION.search(name) else None


@lru_cache(maxsize=8192)
def without_score(text: str) -> str | None:
    """Drops the sentences that give the score or the time. A label for the outcome gives None."""
    if _OUTCOME.fullmatch(text.lower()):
        return None
    return " ".join(each for each in sentences(text) if not _TALLY.search(each))
