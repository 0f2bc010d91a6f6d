"""NetHack as an `ellm.Environment`. Its packages are imported only when a game is made."""

import warnings
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from importlib import import_module
from typing import Any

import gymnasium

import ellm


class NetHack(ellm.Environment):
    description = (
        "You explore a dungeon, fight its monsters, and use the things that you find to get deeper."
    )
    max_steps = 2000
    versioned_modules = ("nle", "minihack")
    default_variant = "NetHackScore-v0"
    variant_prefix = "NetHack"

    @cached_property
    def action_names(self) -> Sequence[str]:  # type: ignore[override]
        env: Any = self.make()
        with closing(env):
            return env.action_names

    def make(self) -> gymnasium.Env[Any, Any]:
        _import_packages()
        from ellm.envs.nethack.game import Game

        variant = self.settings.variant or self.default_variant
        if variant not in gymnasium.registry or not variant.startswith(self.variant_prefix):
            raise ellm.InputError(
                f"env.variant: {variant!r} is not the Gymnasium id of a {self.variant_prefix} "
                f"game, such as {self.default_variant}"
            )
        if variant.startswith("NetHackChallenge"):
            raise ellm.InputError(f"env.variant: {variant!r} cannot be seeded, which a run needs")
        return Game(self.make_engine(variant))

    def make_engine(self, variant: str) -> Any:
        from ellm.envs.nethack.game import KEYS

        return gymnasium.make(
            variant, observation_keys=KEYS, penalty_step=0.0, fix_moon_phase=True
        ).unwrapped

    def caption_state(self, state: ellm.State) -> str:
        return state.info["caption"]

    def caption_transition(self, before: ellm.State, action: int, after: ellm.State) -> str:
        return after.info["message"]


def _import_packages() -> None:
    """Imports NLE and MiniHack, which registers their games with Gymnasium."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "pkg_resources is deprecated")
            import_module("nle")
            import_module("minihack")
    except ImportError as error:
        raise ellm.InputError(
            f"NetHack and MiniHack are not installed ({error}); run scripts/install-nethack, "
            "from a clone of ellm-rl"
        ) from error
