"""`ellm record`: an agent's episodes as a Minari dataset."""

import itertools
import json
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import minari
import numpy as np
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage
from minari.namespace import NAMESPACE_METADATA_FILENAME

from actors.envs.description import EnvDescription
from ellm.agent.agent import Agent
from ellm.agent.episodes import Played, play_episode, unseen_seeds
from ellm.agent.world import TEXT
from ellm.store.outputs import make_folder

FORMAT_VERSION = 1
NAMESPACE = "ellm"


def record(agent: Agent, out: Path, count: int, goals: Sequence[str]) -> dict[str, Any]:
    """Adds a dataset to the folder `out`. It plays in `make_env()`, so that a user can replay."""
    name = re.sub(r"\W", "_", agent.settings.env.name.rpartition(":")[2].lower(), flags=re.ASCII)
    with _new_version(out, name) as folder:
        dataset_id = f"{NAMESPACE}/{folder.name}"
        orders = agent.orders(goals) or None
        described = agent.spec.description
        with agent.make_env() as env:
            spaces = described.observation_space, env.action_space
            spaces = (TEXT, TEXT) if described.has_commands else spaces
            storage = MinariStorage.new(
                folder / ".partial", *spaces, data_format="hdf5", jpeg_encoding=False
            )
            storage.update_metadata(_metadata(agent, dataset_id))
            for seed in itertools.islice(unseen_seeds(agent.settings.seed), count):
                played = play_episode(agent, env, seed, orders)
                storage.update_episodes([_buffer(played, described)])
        steps = int(storage.total_steps)
        storage.data_path.rename(folder / "data")  # from now on, Minari finds it
    return {"folder": str(out), "dataset_id": dataset_id, "episodes": count, "steps": steps}


@contextmanager
def _new_version(out: Path, name: str) -> Iterator[Path]:
    """Yields the folder of the first version that is free, and removes it if the block fails."""
    make_folder(out)
    make_folder(out / NAMESPACE)
    with (
        suppress(FileExistsError),
        (out / NAMESPACE / NAMESPACE_METADATA_FILENAME).open("x") as file,
    ):
        file.write("{}")
    for version in itertools.count():
        folder = out / NAMESPACE / f"{name}-v{version}"
        with suppress(FileExistsError):
            folder.mkdir()  # of two commands that try at once, only one succeeds
            break
    try:
        yield folder
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _metadata(agent: Agent, dataset_id: str) -> dict[str, Any]:
    return {
        "dataset_id": dataset_id,
        "minari_version": minari.__version__,
        "algorithm_name": f"ellm-rl, method {agent.settings.method}",
        "description": f"An agent after {agent.steps:,} steps of training.",
        "ellm_format": FORMAT_VERSION,
    }


def _buffer(played: Played, env: EnvDescription) -> EpisodeBuffer:
    before_last = [False] * (len(played.actions) - 1)
    return EpisodeBuffer(
        seed=played.seed,
        observations=played.observations if env.has_commands else np.array(played.observations),
        actions=played.actions,
        rewards=played.rewards,
        terminations=[*before_last, played.terminated],
        truncations=[*before_last, not played.terminated],
        infos={
            "caption": played.captions,
            "transition": played.transitions,
            "goals": [json.dumps(each) for each in [*played.goals, []]],
            **_choices(played, env),
        },
    )


def _choices(played: Played, env: EnvDescription) -> dict[str, Any]:
    """Returns each state's commands or mask, if the env has any."""
    if env.has_commands:
        return {"commands": list(map(json.dumps, played.choices))}
    if all(each is None for each in played.choices):
        return {}
    masks = [np.ones(env.action_count) if each is None else each for each in played.choices]
    return {"action_mask": np.array(masks, np.int8)}
