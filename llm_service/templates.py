"""Prompt templates: text files with `$name` placeholders."""

from collections.abc import Mapping
from pathlib import Path
from string import Template

BUILT_IN = Path(__file__).parent / "prompts"

# The placeholders that each template must have, and those that it may have.
PLACEHOLDERS = {
    "thing": ({"thing", "answer"}, {"verbs"}),
    "material": ({"buildable", "answer"}, {"materials"}),
    "build": ({"buildable", "answer"}, {"verbs"}),
    "need": ({"need", "answer"}, {"verbs"}),
    "open": ({"caption"}, {"verbs"}),
}


class TemplateError(ValueError):
    pass


class PromptTemplate:
    """A prompt. `$answer`, where there is one, marks where the model's answer goes."""

    def __init__(self, text: str) -> None:
        self.text = text

    def fill(self, fixed: Mapping[str, str], asked: Mapping[str, str]) -> tuple[str, str, str]:
        """The lines before any `asked` value, the rest up to the answer, and what follows it."""
        values = {**fixed, **asked}
        start = self.text.rfind("\n", 0, self._find(*asked)[0]) + 1
        answer_start, answer_end = self._find("answer")
        prefix, question, ending = (
            Template(part).substitute(values)
            for part in (
                self.text[:start],
                self.text[start:answer_start],
                self.text[answer_end:],
            )
        )
        return prefix, question, ending

    def _find(self, *names: str) -> tuple[int, int]:
        for match in Template.pattern.finditer(self.text):
            if (match["named"] or match["braced"]) in names:
                return match.span()
        return len(self.text), len(self.text)


Templates = dict[str, PromptTemplate]


def load_templates(folder: str | None) -> Templates:
    """The built-in templates, each replaced by its namesake in `folder` if there is one."""
    paths = {name: BUILT_IN / f"{name}.txt" for name in PLACEHOLDERS}
    if folder is not None:
        own = {path.stem: path for path in Path(folder).expanduser().glob("*.txt")}
        names = ", ".join(path.name for path in paths.values())
        if not own:
            raise TemplateError(f"{folder} is not a folder with any of {names}")
        if unknown := sorted(own.keys() - paths.keys()):
            raise TemplateError(f"{own[unknown[0]]} is not one of {names}")
        paths |= own
    return {name: _load(name, path) for name, path in paths.items()}


def _load(name: str, path: Path) -> PromptTemplate:
    try:
        text = path.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise TemplateError(f"cannot read {path} as UTF-8 text: {error}") from None
    template = Template(text)
    if not template.is_valid():
        raise TemplateError(f"{path} has a stray $; write $$ for a dollar sign")
    required, optional = PLACEHOLDERS[name]
    used = template.get_identifiers()
    if unknown := sorted(set(used) - required - optional):
        known = ", ".join(f"${each}" for each in sorted(required | optional))
        raise TemplateError(f"{path} uses ${unknown[0]}; it may use {known}")
    if missing := sorted(required - set(used)):
        raise TemplateError(f"{path} lacks ${missing[0]}")
    if "answer" in required and (used[-1] != "answer" or _count(text, "answer") > 1):
        raise TemplateError(f"{path} must have $answer once, after the other placeholders")
    return PromptTemplate(text)


def _count(text: str, name: str) -> int:
    return sum(name in match.groups() for match in Template.pattern.finditer(text))
