"""Takes English captions apart by their form alone. It knows no word of any environment."""

import re
from functools import lru_cache

MAX_LENGTH = 200
"""The most characters kept of a caption or a fact."""
MAX_FACTS = 64

_ARTICLES = ("a", "an", "the", "some", "your", "my", "his", "her", "their", "its")
_PARTICLES = ("up", "down", "on", "off", "out", "away", "over", "back", "at", "to", "into", "in")
_PREPOSITIONS = (*_PARTICLES, "onto", "with", "from", "under", "for", "of", "through", "and")

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*(?:st|nd|rd|th)?")
_ITEM_LETTERS = re.compile(r"(?<!\S)[a-zA-Z$] - |(?<=\? )\[[^\]]*\]")
_LABEL = re.compile(r"\b(named|called|labell?ed) [A-Z][^.,;!?]*")
_CAPITALISED = r"[^\W\d_a-z][\w'-]*"
_RECIPIENT = re.compile(rf"\b(to|from) {_CAPITALISED}(?: {_CAPITALISED})*")
_NAME = re.compile(rf"(?<=[a-z,] ){_CAPITALISED}(?: {_CAPITALISED})*")
_MODIFIERS = re.compile(r"(?:\b(?:an?|the)|#) ((?:[a-z-]+ ){1,2})(?=[a-z]+$)")
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n")
_QUESTION = re.compile(r"\?(?: \[[^\]]*\])?(?: \(\w\))?$")
_SEPARATOR = re.compile(r",\s+(?:and\s+)?|\s+and\s+")
_LEAD = re.compile(r"[^:]+:|\S+ (?:can |are \w+ing\b ?|are next to |are near )?(?:(?<= )\w+(?= ))?")
_UNDERGONE = "hear|see|feel|smell|sense|notice|seem|are|were|have|can|cannot|don't"
_DOING = re.compile(rf"\byou (?!(?:{_UNDERGONE})\b)\w", re.IGNORECASE)
_CLAUSE = re.compile(r"\b(?:is|are|has|have|you|it)\b", re.IGNORECASE)


@lru_cache(maxsize=8192)
def fold(caption: str) -> str:
    """Drops what cannot change a caption's sense: spacing, an opening capital and a full stop."""
    text = " ".join(caption[:MAX_LENGTH].split())
    return (text[:1].lower() + text[1:]).removesuffix(".") or text


@lru_cache(maxsize=8192)
def outline(caption: str) -> str:
    """Returns what near-duplicates have in common: no numbers, item letters, labels or recipients.

    Those may tell help from harm, so near-duplicates never share a verdict.
    """
    text = " ".join(caption[:MAX_LENGTH].split())
    text = _NUMBER.sub("#", _LABEL.sub(r"\1 @", _ITEM_LETTERS.sub("", text)))
    text = _RECIPIENT.sub(r"\1 @", text)  # elsewhere, a capital may tell poison from water
    return " ".join(text.lower().split()).rstrip(".! ") or text


def sentences(caption: str) -> list[str]:
    return [each for each in _SENTENCE_END.split(caption[:MAX_LENGTH]) if each]


@lru_cache(maxsize=8192)
def doings(caption: str) -> tuple[str, ...]:
    """Returns the sentences in which "you" do something, as against noticing or undergoing it."""
    return tuple(filter(_DOING.search, sentences(caption)))


@lru_cache(maxsize=8192)
def facts(state: str) -> tuple[str, ...]:
    """Splits a state caption into facts: one for each sentence, or for each item of a list."""
    found = (fact for each in _SENTENCE_END.split(state) for fact in _split_list(each))
    return tuple(dict.fromkeys(found))[:MAX_FACTS]


@lru_cache(maxsize=8192)
def _split_list(sentence: str) -> list[str]:
    first, *others = _SEPARATOR.split(" ".join(sentence.split()).rstrip(".!?;"))
    found = _LEAD.match(first)
    lead = found[0].strip() if found else ""
    items = (each if _CLAUSE.search(each) else f"{lead} {each}".strip() for each in others)
    return [f"{each[:MAX_LENGTH]}." for each in (first, *items) if each]


@lru_cache(maxsize=8192)
def topic(caption: str) -> tuple[str, bool]:
    """Returns the thing that a caption is about, and whether it goes on to say where or how."""
    words = re.findall(r"[\w'#@]+", re.split(r"[.,;!?]", outline(caption))[0])
    if words[:1] and words[0] in _ARTICLES:  # "the door opens"
        return " ".join(words[1:2]), False
    words = words[2:] if words[:1] in (["you"], ["i"]) else words[1:]
    while words and words[0] in (*_PARTICLES, *_ARTICLES):
        words.pop(0)
    end = next((at for at, word in enumerate(words) if word in _PREPOSITIONS), len(words))
    return " ".join(words[:end]), end < len(words) - 1


def without_modifiers(caption: str) -> tuple[str, list[str]]:
    """Returns the outline without its names or its last noun's modifiers, and the words removed."""
    names = _NAME.findall(caption)
    if names:
        return outline(_NAME.sub("*", caption)), " ".join(names).lower().split()
    text = outline(caption)
    found = _MODIFIERS.search(text)
    words = found[1].split() if found else []
    if not found or {*words} & {*_PREPOSITIONS, *_ARTICLES}:
        return text, []
    return f"{text[: found.start()]}* {text[found.end() :]}", words


def is_question(caption: str) -> bool:
    """Tells whether a caption is the game asking something, so that nothing is done yet."""
    return _QUESTION.search(caption) is not None
