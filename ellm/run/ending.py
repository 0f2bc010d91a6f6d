"""Tells why a run has ended early, what is saved of it, and how to go on."""

import logging
import shlex
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ellm.cluster.failures import explained_failures, frames_of, true_cause
from ellm.config.parts import own_parts
from ellm.run.supervisor import Supervisor
from ellm_common.errors import InputError, RunError, located

logger = logging.getLogger("ellm")

TRACEBACK_FILE = "traceback.txt"


@contextmanager
def explained_end(training: Supervisor) -> Iterator[None]:
    """Turns what ends a run into a `RunError`, whose first line is the reason.

    Its `__cause__` is a `KeyboardInterrupt` if the run was asked to stop. Bad input, a plain
    `KeyboardInterrupt` and the errors of the caller's own callback stay as they are.
    """
    try:
        with explained_failures():
            yield
    except BaseException as error:
        training.uploader.finish()
        if isinstance(error, InputError):
            raise
        if type(error) is KeyboardInterrupt or error is training.callback_error:
            logger.warning(advice(training))
            raise
        raise RunError(f"{_reason(error, training)}\n{advice(training)}") from error


def advice(training: Supervisor) -> str:
    """Says which step is saved and where, and gives the command that goes on from there."""
    folder = training.folder
    saved, command = f"step {training.saved:,} is saved", folder.resume_command
    if not training.saved:
        saved = "no step is saved"
    elif training.uploader.failure:
        saved = f"step {training.saved:,} is only in the temporary folder {folder.path}"
        saved += ", so copy that to a lasting place"
        command = f"ellm resume {shlex.quote(str(folder.path))}"
    if folder.finished:  # it was to be extended
        command += f" --steps {training.settings.steps}"
    return f"{saved}; go on with: {command}"


def _reason(error: BaseException, training: Supervisor) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "stopped on request"
    if isinstance(error, RunError):
        return str(error)
    frames = frames_of(error)
    lines = [located(true_cause(error), frames)]
    with suppress(OSError):  # places alone: a line of code or a message might hold a secret
        places = [(each.filename, each.lineno or 0, each.name, "") for each in frames]
        (training.folder.path / TRACEBACK_FILE).write_text("".join(traceback.format_list(places)))
        lines.append(f"the calls that led there are in the run's {TRACEBACK_FILE}")
    if own_parts(training.settings):
        lines.append("`ellm check`, with the same settings, tries each of your own parts")
    return "\n".join(lines)
