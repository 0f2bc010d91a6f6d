"""The `ellm` command."""

import os
import sys
import threading
from argparse import ArgumentParser
from collections.abc import Sequence
from typing import Any

from ellm.cli import agents, analysis, captioner, goals, runs
from ellm.cli.command import Command
from ellm.extensions import extensions
from ellm.monitoring.logs import notices_on_stderr
from ellm.version import __version__
from ellm_common.errors import InputError, RunError

ABOUT = "ELLM: pretrain an RL agent on goals that a language model suggests."
EXIT_SECONDS = 5


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 when done, 2 for bad input, and 1 for anything else."""
    arguments = vars(_parser().parse_args(argv))
    try:
        with notices_on_stderr():
            _run(arguments.pop("command"), arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has seen enough; Python must not flush again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, RunError, OSError) as error:
        for line in str(error).splitlines():
            print(f"error: {line}", file=sys.stderr)
        code = 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        code = 1
    else:
        return 0
    if argv is None:
        _exit_soon(code)
    return code


def _exit_soon(code: int) -> None:
    """Ends the process even if a thread that hangs in an env or a server would keep it alive."""
    timer = threading.Timer(EXIT_SECONDS, os._exit, [code])
    timer.daemon = True
    timer.start()


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="ellm", description=ABOUT)
    parser.add_argument("--version", action="version", version=f"ellm-rl {__version__}")
    groups = {"": parser.add_subparsers(required=True, metavar="COMMAND")}
    modules = runs, agents, goals, analysis, captioner, *extensions("cli")
    for command in (e for each in modules for e in vars(each).values() if isinstance(e, Command)):
        group, _, name = command.name.rpartition(" ")
        own = groups[group].add_parser(
            name, help=command.help, description=command.help, allow_abbrev=False
        )
        own.set_defaults(command=command)
        for name, options in command.arguments:
            own.add_argument(name, **options)
        if command.run is None:
            groups[command.name] = own.add_subparsers(required=True, metavar="ACTION")
    return parser


def _run(command: Any, arguments: dict[str, Any]) -> None:
    for name, option in {"overrides": "--set", "vary": "--vary"}.items():
        if name in arguments:
            arguments[name] = dict(_assignment(each, option) for each in arguments[name])
    command.run(**arguments)


def _assignment(text: str, option: str) -> tuple[str, str | None]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{option} takes KEY=VALUE, such as learner.lr=1e-4; one has no =")
    return key, None if value.strip().lower() in ("", "null") else value
