"""How a subcommand and its arguments are declared."""

import json
from argparse import SUPPRESS
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ellm.config.loading import PRESETS
from ellm_common.settings import Options, choices, given

Argument = tuple[str, dict[str, Any]]


class Command(NamedTuple):
    name: str
    """Two words for one of a group, such as `cache stats`."""
    arguments: Sequence[Argument]
    run: Callable[..., None] | None
    """It is given each argument by name. None for a group."""
    help: str | None


def command(name: str, *arguments: Argument, calls: Any = None) -> Callable[[Any], Command]:
    """Decorates the function that carries it out. That function's docstring is its help.

    If it `calls` another with the arguments, the function only shows the result, unless `--json`.
    """

    def decorate(function: Callable[..., None]) -> Command:
        def run(json: bool = False, **given: Any) -> None:
            (print_json if json else function)(calls(**given))

        return Command(name, arguments, run if calls else function, function.__doc__)

    return decorate


def group(name: str, help: str) -> Command:
    return Command(name, (), None, help)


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
FORCE = flag("--force", "replace the file, if it exists")
VIDEO = argument("--video", "FILE", "film the first episode, as .mp4, .webm or .gif")
NEW_FOLDER = argument("--out", "DIR", "a new or empty folder", required=True)
CHECKPOINT = argument("--checkpoint", "newest|best", "`best` needs eval.every", default="newest")
