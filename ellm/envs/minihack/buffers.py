"""Stops MiniHack from having NetHack fill the observations that nobody reads."""

from typing import Any

import numpy as np

from ellm.envs.nethack.game import KEYS
from ellm.envs.nethack.glyphs import terrain_name

_READ_BY_THE_GAMES = ("program_state", "internal", "inv_strs", "inv_letters", "chars")


def drop_unread_buffers(engine: Any) -> None:
    """Has the engine fill only the observations that are read.

    Most of a step's time goes into describing each cell of the map in words.
    """
    if engine.reward_manager is not None or len(engine.last_observation):
        return  # its rewards may read any of them, or it has started, and they are fixed
    core = engine.nethack
    kept = {k: v for k, v in core._obs_buffers.items() if k in (*KEYS, *_READ_BY_THE_GAMES)}
    core._pynethack.set_buffers(**kept)
    core._obs = tuple(kept.get(key, np.empty(0)) for key in core._obs_buffers)
    glyphs = kept["glyphs"]
    # KeyRoom looks for "closed door" among the descriptions of the cells next to the player.
    engine.get_screen_description = lambda x, y, observation=None: terrain_name(glyphs[y, x])
