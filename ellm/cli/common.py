"""The `ellm` command group, and the options that its commands share."""

import json
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import click

from ellm.config.loading import PRESETS
from ellm.version import __version__
from ellm_common.errors import InputError
from ellm_common.settings import Options, choices, given

Decorator = Callable[[Any], Any]
_SHORTHANDS = "ellm.shorthands"


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, message="ellm-rl %(version)s")
def cli() -> None:
    """ELLM: pretrain an RL agent on goals that a language model suggests."""


def together(*decorators: Decorator) -> Decorator:
    """Makes one decorator of several arguments and options."""
    return lambda command: reduce(lambda done, each: each(done), reversed(decorators), command)


def options_of(model: type[Options]) -> Decorator:
    """Adds an option for each field of a model. One that is not given is None."""
    options = []
    for key, field in model.model_fields.items():
        default = "" if field.default is None else f" Default: {field.default}."
        kind = click.Choice(choices(field)) if choices(field) else str
        name = f"--{key.replace('_', '-')}"
        options.append(click.option(name, type=kind, help=f"{field.description}{default}"))
    return together(*options)


def assignments(_: click.Context, option: click.Parameter, texts: Sequence[str]) -> dict[str, Any]:
    """Reads the `KEY=VALUE` texts of an option that may be repeated."""
    values = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            name = option.opts[0]
            raise InputError(f"{name} takes KEY=VALUE, such as learner.lr=1e-4; one has no =")
        values[key] = None if value.strip().lower() in ("", "null") else value
    return values


def _shorthand(name: str, key: str, metavar: str, meaning: str) -> Decorator:
    """Adds an option that is short for `--set KEY=VALUE`."""

    def keep(context: click.Context, _: click.Parameter, value: str | None) -> None:
        context.meta.setdefault(_SHORTHANDS, {}).update(given({key: value}))

    how: Any = {"callback": keep, "is_eager": True, "expose_value": False}
    return click.option(name, metavar=metavar, help=meaning, **how)


def _overrides(context: click.Context, option: click.Parameter, texts: Sequence[str]) -> Any:
    values, short = assignments(context, option, texts), context.meta.get(_SHORTHANDS, {})
    for key in short.keys() & values.keys():
        raise InputError(f"{key}: given twice")
    return values | short


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2))


def show(result: Any, as_json: bool, in_words: Callable[[Any], None]) -> None:
    """Prints a command's result as JSON, or else has `in_words` print it."""
    if as_json:
        print_json(result)
    else:
        in_words(result)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


RUN = click.argument("run", metavar="RUN")
CONFIG = click.argument("config", metavar="[CONFIG.yaml]", required=False)
PRESET = click.option("--preset", metavar="NAME", default="default", help=", ".join(PRESETS))
SET = click.option(
    "--set",
    "overrides",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_overrides,
    help="One setting, such as learner.lr=1e-4. May be repeated.",
)
SETTINGS = together(CONFIG, PRESET, SET)
ENV = together(
    _shorthand("--env", "env.name", "NAME", "A Gymnasium id, a built-in game, or module:Class."),
    _shorthand("--description", "env.description", "TEXT", 'What the agent does: "You ..."'),
)
JSON = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")
FORCE = click.option("--force", is_flag=True, help="Replace the file, if it exists.")
VIDEO = click.option("--video", metavar="FILE", help="Film the first episode: .mp4, .webm or .gif.")
NEW_FOLDER = click.option("--out", metavar="DIR", required=True, help="A new or empty folder.")
CHECKPOINT = click.option(
    "--checkpoint", metavar="newest|best", default="newest", help="`best` needs eval.every."
)
