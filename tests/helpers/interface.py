"""Lists the public interface, as `tests/stored/interface-v1.json` has the first release's."""

import argparse
import inspect
from unittest.mock import patch

import ellm
from ellm.cli import main


def interface():
    """A set of lines: one for each name, argument, setting and flag, with its default."""
    with patch.object(argparse.ArgumentParser, "parse_args", autospec=True) as parse:
        parse.side_effect = SystemExit
        try:
            main([])
        except SystemExit:
            parser = parse.call_args.args[0]
    return {*_names(), *_settings(ellm.Settings().public()), *_flags(parser, "ellm")}


def _names():
    for name in ellm.__all__:
        yield f"ellm.{name}"
        if inspect.isfunction(found := getattr(ellm, name)):
            for place, each in enumerate(inspect.signature(found).parameters.values()):
                where = place if each.kind < each.KEYWORD_ONLY else each.kind.name
                yield f"ellm.{name}({where}: {each.replace(annotation=each.empty)})"


def _settings(values, prefix=""):
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _settings(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}={value}"


def _flags(parser, command):
    positions = iter(range(9))
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from _flags(inner, f"{command} {name}")
        else:
            name = action.option_strings[-1] if action.option_strings else next(positions)
            yield f"{command} {name}: {action.nargs} {action.default} {list(action.choices or ())}"
