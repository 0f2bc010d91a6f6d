"""Tells a run that is started again from another run that is given the same folder."""

from operator import attrgetter

from ellm.config.fields import PLACEMENT, changed_keys, values_of
from ellm.config.loading import merge_settings
from ellm.config.parts import run_templates
from ellm.config.settings import Settings
from ellm.run.pinning import pin_models
from ellm.store.run_folder import RunFolder
from ellm_common.errors import InputError
from llm_service.settings import LLMSettings

_LEFT_OPEN = {"llm.scoring": "auto", "reward.revision": None}
"""For each setting, the value that leaves it undecided, and so agrees with any other."""


def same_run(folder: RunFolder, settings: Settings) -> Settings:
    """Returns the settings of the folder's run, placed as `settings` say. Refuses other changes."""
    folder.check_has_agent()
    own, wanted = folder.settings(), pin_models(settings)
    free: tuple[str, ...] = (*PLACEMENT, "env.survey")
    if _prompts(wanted) == _prompts(own):
        free += ("goals.templates",)
    if settings.llm.revision is None:  # the run's stands, whichever this machine would take
        free += ("llm.revision",)
    if settings.llm.asks_server:
        free += _left_to_server(settings.llm, wanted.llm, own.llm)
    for key, unset in _LEFT_OPEN.items():
        if unset in (attrgetter(key)(settings), attrgetter(key)(own)):
            free += (key,)
    changed = [key for key in changed_keys(wanted, own) if key not in free]
    if changed:
        raise InputError(
            f"{folder.location} holds another run (it differs in {', '.join(changed)}); choose "
            f"another --out, or go on with that one: {folder.resume_command}"
        )
    return merge_settings(own, overrides=values_of(wanted, PLACEMENT))


def _left_to_server(given: LLMSettings, wanted: LLMSettings, own: LLMSettings) -> tuple[str, ...]:
    """Returns the keys that a probe decides, so that a server that is down makes no difference."""
    if given.scoring != "auto":
        return ()
    was_unreachable = "auto" in (wanted.scoring, own.scoring)
    keys = () if given.chat else ("llm.chat",)
    if given.model == own.model or (was_unreachable and not given.names_model):
        return (*keys, "llm.model")
    return keys


def _prompts(settings: Settings) -> dict[str, str]:
    return {name: each.text for name, each in run_templates(settings).items()}
