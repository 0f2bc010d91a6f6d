"""The errors that are raised on purpose. Any other is a bug."""


class InputError(ValueError):
    """A setting, file or argument is wrong. The command line exits with 2."""


class RunError(RuntimeError):
    """Something failed while running. The command line exits with 1."""


class UserCodeError(RunError):
    """A plug-in or a filter misbehaves. Found before a run, it becomes an `InputError`."""


def first_line(error: BaseException) -> str:
    """Of a library's message, which may run to pages."""
    return str(error).strip().partition("\n")[0]
