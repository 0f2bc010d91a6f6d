"""Count, export, import or fill the goal cache."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ellm.api import warm_cache
from ellm.commands.common import add_json, add_settings, overrides, print_json
from ellm.errors import InputError
from ellm.goal_cache import cache_stats, export_cache, import_cache
from ellm.text_files import read_text

_ACTIONS = {
    "stats": "count the entries, by model",
    "export": "write all entries to a JSON Lines file",
    "import": "add the entries of such a file",
    "warm": "have the LLM answer before a run",
}


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    parsers = {
        name: actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for name, summary in _ACTIONS.items()
    }
    for name, what in (("export", "the file, if it exists"), ("import", "answers that differ")):
        parsers[name].add_argument("file", metavar="FILE")
        parsers[name].add_argument("--force", action="store_true", help=f"replace {what}")
    parsers["warm"].add_argument("--captions", metavar="FILE", help="state captions, one a line")
    parsers["warm"].add_argument("--steps", metavar="N", help="steps of random play")
    for each in parsers.values():
        add_settings(each)
        add_json(each)


def run(arguments: Namespace) -> None:
    settings: dict[str, Any] = {
        "config": arguments.config,
        "preset": arguments.preset,
        "overrides": overrides(arguments),
    }
    result: dict[str, Any] = {}
    match arguments.action:
        case "stats":
            result = cache_stats(**settings)
        case "export":
            result = {"entries": export_cache(arguments.file, force=arguments.force, **settings)}
        case "import":
            result = import_cache(arguments.file, force=arguments.force, **settings)
        case _:
            captions = None if arguments.captions is None else _read_captions(arguments.captions)
            result = warm_cache(captions=captions, steps=arguments.steps, **settings)
    if arguments.json:
        print_json(result)
        return
    models: Any = result.pop("models", {})
    for name, value in result.items():
        print(f"{name.replace('_', ' '):<15}{value}")
    for model, count in models.items():
        print(f"{count:>13}  {model!r}")


def _read_captions(file: str) -> list[str]:
    lines = read_text(Path(file).expanduser()).splitlines()
    if not (captions := [line.strip() for line in lines if line.strip()]):
        raise InputError(f"{file} has no captions")
    return captions
