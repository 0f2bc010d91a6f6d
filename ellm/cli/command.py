"""A subcommand is a function of the Python API, its arguments, and a way to show its result."""

import json
from argparse import SUPPRESS
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ellm.config.loading import PRESETS
from ellm_common.settings import Options, choices, given

Argument = tuple[str, dict[str, Any]]


@dataclass(frozen=True)
class Command:
    name: str
    """Two words for one of a group, such as `cache stats`."""
    help: str
    function: Callable[..., Any] | None = None
    """It is given each argument by name. None for a group."""
    arguments: Sequence[Argument] = ()
    show: Callable[[Any], object] | None = None
    """Prints the result, unless `--json` is given. Without it, the function gets `json` too."""


def argument(name: str, metavar: str | None = None, help: str = "", **options: Any) -> Argument:
    if isinstance(options.get("default"), str | int) and options["default"] != SUPPRESS:
        help += " (default: %(default)s)"
    return name, given({"metavar": metavar}) | {"help": help} | options


def flag(name: str, help: str) -> Argument:
    return argument(name, help=help, action="store_true")


def assignments(name: str, metavar: str, help: str, **options: Any) -> Argument:
    """`main` turns these into a mapping."""
    return argument(
        name, metavar, f"{help}; may be repeated", action="append", default=[], **options
    )


def arguments_of(options: type[Options]) -> Iterator[Argument]:
    for key, field in options.model_fields.items():
        help = f"{field.description}" + (
            "" if field.default is None else f" Default: {field.default}."
        )
        yield argument(
            f"--{key.replace('_', '-')}",
            None,
            help,
            choices=choices(field) or None,
            default=SUPPRESS,
        )


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2))


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


RUN = argument("run", "DIR", "a run folder")
CONFIG = argument("config", "CONFIG.yaml", "settings on top of the preset", nargs="?")
PRESET = argument("--preset", "NAME", " or ".join(PRESETS), default="default")
SET = assignments("--set", "KEY=VALUE", "one setting, such as learner.lr=1e-4", dest="overrides")
SETTINGS = (CONFIG, PRESET, SET)
JSON = flag("--json", "print JSON, and nothing else, on stdout")
