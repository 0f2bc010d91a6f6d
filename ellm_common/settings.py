"""What every section of the settings is built from."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic.fields import FieldInfo

from ellm_common.errors import InputError

_NUMBER = re.compile(r"([-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?) ?([kM]?)", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}(\.\d{3})+")
_MULTIPLIERS = {"": 1, "k": 10**3, "K": 10**3, "M": 10**6}

_Model = TypeVar("_Model", bound=BaseModel)


class Options(BaseModel):
    """The base of a part's own settings: a frozen pydantic model that refuses unknown keys.

    Its fields may be given as text, as they are on a command line, such as `5M` for a number.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )

    @field_validator("*", mode="before")
    @classmethod
    def _read_as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if not isinstance(value, str):
            return value
        field = cls.model_fields[str(info.field_name)]
        value = value.strip()
        if value == "None" and type(None) in get_args(field.annotation):
            return None
        known = choices(field)
        if known:
            return {plain_name(str(each)): each for each in known}.get(plain_name(value), value)
        if get_origin(field.annotation) in (list, tuple, set, frozenset):
            entries = (each.strip(" '\"") for each in value.strip("[]()").split(","))
            return [entry for entry in entries if entry]
        numeric = {int, float} & {field.annotation, *get_args(field.annotation)}
        if numeric == {int} and _GROUPED.fullmatch(value):
            raise ValueError(f"is ambiguous; write {value.replace('.', '_')} for thousands")
        return read_number(value) if numeric else value


def _read_patterns(value: Any) -> tuple[str, ...]:
    entries = re.split(r"[,\n]", value) if isinstance(value, str) else value or ()
    if not isinstance(entries, list | tuple) or not all(isinstance(e, str) for e in entries):
        raise ValueError("must be a list of goals, or one text with commas between them")
    lines = (line for entry in entries for line in entry.lower().splitlines())
    return tuple(filter(None, (" ".join(each.strip("[]'\" \t").split()) for each in lines)))


Patterns = Annotated[tuple[str, ...], BeforeValidator(_read_patterns)]
"""Goals in lower case, in which `*` is any text."""


class Role(Enum):
    """Annotates a setting, or a whole section, with what the commands must know of it."""

    PLACEMENT = "says where and how a run is carried out, so every command may change it"
    RESUME = "may be changed when a run is resumed"
    EVALUATION = "may be changed when an agent is evaluated or played"
    INHERITED = "passes from a pretrained run to its downstream runs"
    ASKING = "passes to those of them that go on asking the LLM"
    IDENTITY = "cannot be changed by any downstream run"
    INPUT = "shapes what a policy sees, so a run that uses a pretrained agent cannot change it"
    NETWORK = "shapes the weights, so a run that starts from pretrained ones cannot change it"
    PATH = "is a file or a folder"
    PANEL = "gets a panel of its own in a report"
    INCIDENTAL = "may differ between the seeds of one experiment"


@dataclass(frozen=True)
class OnlyWith:
    """Annotates a setting that has an effect only on a condition, and is refused without it."""

    condition: str
    """The condition, in words that follow "applies only with"."""
    holds: Callable[[Any], object]
    """Tests the condition, given all the settings of the run."""


def plain_name(text: str) -> str:
    """Spells a name as the settings do: `Mine stone` and `mine-stone` become `mine_stone`."""
    return re.sub(r"[\s-]+", "_", text.strip().lower())


def choices(field: FieldInfo) -> list[Any]:
    """Returns the values that a setting can have, if there are only a few."""
    types = [field.annotation, *get_args(field.annotation)]
    return [value for each in types if get_origin(each) is Literal for value in get_args(each)]


def read_number(text: str) -> int | float | str:
    """Reads a number such as `5e6`, `5_000_000` or `5M`. Any other text stays as it is."""
    number = _NUMBER.fullmatch(text)
    if not number or number[2] not in _MULTIPLIERS:
        return text
    exact = Decimal(number[1].replace("_", "")) * _MULTIPLIERS[number[2]]
    return int(exact) if exact == int(exact) else float(exact)


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    """Drops the arguments that a caller left out, which are None."""
    return {key: value for key, value in values.items() if value is not None}


def complaint(error: Mapping[str, Any]) -> str:
    """Returns the message of a pydantic error, worded to follow the name of what is wrong."""
    return error["msg"].removeprefix("Value error, ").removeprefix("Input ")


def validated(model: type[_Model], data: Any, where: str) -> _Model:
    """Reads data into a model, or raises an `InputError` that starts with `where`."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        message = complaint(first)
        if first["type"] == "extra_forbidden":
            message = f"unknown key; the keys are {', '.join(model.model_fields) or 'none'}"
        raise InputError(": ".join([where, *map(str, first["loc"][:1]), message])) from None
