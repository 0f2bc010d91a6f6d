"""Tells a run that is started again from another run that is given the same folder."""

import shlex

from ellm.config import changed_keys, load_settings, values_of
from ellm.errors import InputError
from ellm.pinning import pin_models
from ellm.prompts import run_templates
from ellm.run_folder import PLACEMENT, RunFolder
from ellm.settings import Settings


def same_run(folder: RunFolder, settings: Settings) -> Settings:
    """The settings of the folder's run, placed as `settings` say. Refuses any other change."""
    own, wanted = folder.settings(), pin_models(settings)
    free: tuple[str, ...] = PLACEMENT
    if _prompts(wanted) == _prompts(own):
        free += ("goals.templates",)
    if settings.llm.revision is None:  # the run's stands, whichever this machine would take
        free += ("llm.revision",)
    if changed := [key for key in changed_keys(wanted, own) if not key.startswith(free)]:
        raise InputError(
            f"{folder.location} holds another run (it differs in {', '.join(changed)}); choose "
            f"another --out, or go on with that one: {resume_command(folder)}"
        )
    return load_settings(own, overrides=values_of(wanted, PLACEMENT))


def resume_command(folder: RunFolder) -> str:
    return f"ellm resume {shlex.quote(str(folder.location))}"


def _prompts(settings: Settings) -> dict[str, str]:
    return {name: each.text for name, each in run_templates(settings).items()}
