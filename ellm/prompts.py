"""The prompts of a run: the built-in ones, its environment's, and the user's."""

from actors.envs.registry import load_environment
from ellm.settings import Settings
from llm_service.templates import Templates, load_templates


def run_templates(settings: Settings) -> Templates:
    return load_templates(settings.goals.templates, load_environment(settings.env).prompts)
