"""Refuses a run that this machine's memory cannot hold, before anything starts."""

import math

import numpy as np
import torch

from ellm.cluster.sharing import joins_cluster
from ellm.config.settings import Settings
from ellm.run.footprint import Footprint
from ellm_common.errors import InputError
from ellm_common.limits import memory_limit, swap_limit


def learner_bytes(settings: Settings) -> dict[str, int]:
    """Returns lower bounds on the learner's memory, keyed by the setting that decides each."""
    footprint = Footprint(settings)
    return footprint.replay() | footprint.updates()


def check_memory(settings: Settings, address: str | None = None) -> None:
    """Refuses a run that cannot fit here. Parts that may go to another node are not counted."""
    all_here = settings.serial or not joins_cluster(address)
    if settings.learner.gpus and not all_here:
        return
    footprint = Footprint(settings)
    needs = footprint.replay()
    if settings.learner.gpus and torch.cuda.is_available():
        cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
        largest = max(card.total_memory for card in cards)
        _check_room(footprint, footprint.updates(), largest, "GPU memory")
    else:
        needs |= footprint.updates()
    if all_here:
        needs |= footprint.actors()
    _check_room(footprint, needs, memory_limit() + swap_limit(), "memory")
    _check_reservation(footprint)


def _check_room(footprint: Footprint, needs: dict[str, int], room: int, kind: str) -> None:
    if sum(needs.values()) > room:
        raise InputError(
            f"{max(needs, key=needs.__getitem__)}: {_with_observations(footprint)}, the run would "
            f"need at least {_gigabytes(sum(needs.values()))} of {kind}, and may use "
            f"{_gigabytes(room)} here"
        )


def _check_reservation(footprint: Footprint) -> None:
    """Tries what the replay does: it reserves room for all its rows, even if a run fills few."""
    size = footprint.settings.learner.replay_size * footprint.observation_bytes
    try:
        np.empty(size, np.uint8)
    except MemoryError:
        raise InputError(
            f"learner.replay_size: {_with_observations(footprint)}, the replay would reserve at "
            f"least {_gigabytes(size)} of memory, which this machine does not grant"
        ) from None


def _with_observations(footprint: Footprint) -> str:
    return f"with observations of {math.prod(footprint.envs.observation_space.shape):,} numbers"


def _gigabytes(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size < 1e10 else f"{size // 10**9:,} GB"
