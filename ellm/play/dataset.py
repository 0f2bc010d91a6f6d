"""`ellm record`: an agent's episodes as a Minari dataset."""

import json
import os
import re
import shutil
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import minari
import numpy as np
from gymnasium.spaces import Discrete
from minari.data_collector import EpisodeBuffer

from actors.envs.registry import describe_envs
from ellm.play.agent import Agent
from ellm.play.episodes import Played, episodes
from ellm_common.errors import InputError

FORMAT_VERSION = 1


def record(agent: Agent, out: Path, count: int, goals: Sequence[str]) -> dict[str, Any]:
    """`out` is a folder of datasets. The new one gets the first version that is free."""
    if out.is_file():
        raise InputError(f"{out} is a file; a folder is needed")
    name = re.sub(r"\W", "_", agent.settings.env.name.rpartition(":")[2].lower(), flags=re.ASCII)
    version = next(each for each in range(10**6) if not (out / "ellm" / f"{name}-v{each}").exists())
    dataset_id, envs = f"ellm/{name}-v{version}", describe_envs(agent.settings.env)
    orders = agent.orders(goals) or None
    try:
        with patch.dict(os.environ, MINARI_DATASETS_PATH=str(out)):
            with warnings.catch_warnings(action="ignore"):  # that it names no author
                dataset = minari.create_dataset_from_buffers(
                    dataset_id,
                    [],
                    observation_space=envs.observation_space,
                    action_space=Discrete(envs.action_count),
                    algorithm_name=f"ellm-rl, method {agent.settings.method}",
                    description=f"An agent after {agent.steps:,} steps of training.",
                    data_format="hdf5",
                    jpeg_encoding=False,
                )
            dataset.storage.update_metadata({"ellm_format": FORMAT_VERSION})
            for played in episodes(agent, count, orders):
                dataset.update_dataset_from_buffer([_buffer(played)])
    except BaseException:
        shutil.rmtree(out / dataset_id, ignore_errors=True)
        raise
    return {
        "folder": str(out),
        "dataset_id": dataset_id,
        "episodes": count,
        "steps": int(dataset.storage.total_steps),
    }


def _buffer(played: Played) -> EpisodeBuffer:
    before_last = [False] * (len(played.actions) - 1)
    return EpisodeBuffer(
        observations=np.array(played.observations),
        actions=played.actions,
        rewards=played.rewards,
        terminations=[*before_last, played.terminated],
        truncations=[*before_last, not played.terminated],
        infos={
            "caption": played.captions,
            "transition": played.transitions,
            "goals": [json.dumps(each) for each in [*played.goals, []]],
        },
    )
