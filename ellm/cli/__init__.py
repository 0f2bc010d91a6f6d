"""The `ellm` command."""

import os
import sys
import threading
from collections.abc import Sequence

import click

from ellm.cli import agents, analysis, captioner, goals, grades, runs  # noqa: F401
from ellm.cli.common import cli
from ellm.extensions import extensions
from ellm.monitoring.logs import notices_on_stderr
from ellm_common.errors import InputError, RunError

EXIT_SECONDS = 5


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 when done, 2 for bad input, and 1 for anything else."""
    extensions("cli")  # the games add their commands too
    arguments = list(sys.argv[1:] if argv is None else argv)
    try:
        with notices_on_stderr(), cli.make_context("ellm", arguments) as context:
            cli.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit:  # after --help or --version
        return 0
    except click.UsageError as error:
        error.show()
        return 2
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
