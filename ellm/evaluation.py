"""Plays a checkpoint on worlds that no training run sees."""

from typing import Any

import numpy as np
import torch

from actors.rollout import Rollout, RolloutSpec
from ellm.errors import InputError
from ellm.run_folder import RunFolder
from ellm.scoring import summarise
from ellm.services import pin_models, rollout_services
from ellm.settings import Settings
from learner.checkpoint import Checkpoint, CheckpointError, load_checkpoint
from learner.network import QNetwork

WORLDS_AT_ONCE = 256


def evaluate_run(folder: RunFolder, settings: Settings) -> dict[str, Any]:
    folder.fetch_checkpoints(without="replay.safetensors")
    try:
        checkpoint = load_checkpoint(folder.checkpoints, files=["learner"])
    except CheckpointError as error:
        raise InputError(str(error)) from None
    settings = pin_models(settings)
    with rollout_services(settings) as services:
        results = evaluate_policy(services.spec, checkpoint, settings)
    return {"steps": checkpoint.state["progress"]["steps"], "engine": settings.env.engine} | results


def evaluate_policy(
    spec: RolloutSpec, checkpoint: Checkpoint, settings: Settings
) -> dict[str, Any]:
    network = QNetwork(**checkpoint.state["network"])
    weights = checkpoint.arrays["learner"]
    network.load_state_dict(
        {name: torch.tensor(weights[f"online.{name}"]) for name in network.state_dict()}
    )
    epsilon = 1.0 if settings.method == "random" else settings.eval.epsilon
    episodes = []
    for done in range(0, settings.eval.episodes, WORLDS_AT_ONCE):
        count = min(WORLDS_AT_ONCE, settings.eval.episodes - done)
        seed = np.random.SeedSequence(settings.seed, spawn_key=(done,))
        episodes += Rollout(spec, network, count, seed, unseen_worlds=True).play_once(epsilon)
    return summarise(episodes)
