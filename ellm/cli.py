"""The `ellm` command."""

import argparse
import sys
from collections.abc import Sequence

import ellm
from ellm.commands import (
    bench,
    cache,
    captioner,
    check,
    config,
    evaluate,
    goals,
    housekeep,
    pretrain,
    quality,
    report,
    resume,
    score,
    status,
    sweep,
    threshold,
    transfer,
)
from ellm.errors import InputError, RunError
from ellm.logs import notices_on_stderr

COMMANDS = {
    "pretrain": pretrain,
    "resume": resume,
    "eval": evaluate,
    "transfer": transfer,
    "sweep": sweep,
    "report": report,
    "status": status,
    "goals": goals,
    "quality": quality,
    "threshold": threshold,
    "cache": cache,
    "config": config,
    "check": check,
    "captioner": captioner,
    "housekeep": housekeep,
    "score": score,
    "bench": bench,
}


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 when done, 2 for bad input, and 1 for anything else."""
    parser = argparse.ArgumentParser(prog="ellm", description=str(ellm.__doc__).splitlines()[0])
    parser.add_argument("--version", action="version", version=f"ellm-rl {ellm.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        summary = module.__doc__
        module.add_arguments(
            commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        )
    arguments = parser.parse_args(argv)

    try:
        with notices_on_stderr():
            COMMANDS[arguments.command].run(arguments)
    except (InputError, RunError, OSError) as error:
        for line in str(error).splitlines():
            print(f"error: {line}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 1
    return 0
