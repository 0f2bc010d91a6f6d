"""Runs, and what must hold of any run's folder whatever befell it."""

import json

import numpy as np
import pytest
from huggingface_hub import snapshot_download

import ellm
from actors.fragment import Kind
from ellm.envs.crafter.actions import PAPER_ACTIONS
from ellm.envs.crafter.captions import TransitionCaptioner
from ellm.envs.crafter.names import Outcome
from ellm.envs.crafter.observation import SLEEPING
from learner.checkpoint import load_checkpoint


def download(*models):
    """With the encoder, ahead of a run that must keep off the network."""
    for model in (*models, ellm.Settings().reward.encoder):
        snapshot_download(model, allow_patterns=["*.json", "*.txt", "model.safetensors"])


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def serial(tmp_path, name, **overrides):
    overrides = {"serial": True, "cache.dir": tmp_path / "cache", "steps": 3000} | overrides
    return ellm.pretrain(preset="smoke", overrides=overrides, out=tmp_path / name, progress=False)


def status(folder):
    try:
        return ellm.status(folder)
    except ellm.InputError:
        return {"steps": 0, "state": None}


def saved_steps(folder):
    names = [path.stem for path in (folder / "checkpoints").glob("step-*")]
    return max((int(name.removeprefix("step-")) for name in names), default=0)


def check_logs(folder):
    """They are whole, have no row twice, and agree with the summary."""
    steps = [row["steps"] for row in rows(folder / "metrics.jsonl")]
    assert steps == sorted(set(steps))
    assert steps[-1] == summary(folder)["steps"]
    assert len(rows(folder / "stats.jsonl")) == summary(folder)["training_episodes"]


def _replayed(folder):
    """Each step's reward, whether its action was a goal, and whether its noun was at hand."""
    checkpoint = load_checkpoint(folder / "checkpoints")
    replay, texts = checkpoint.arrays["replay"], np.array(["", *checkpoint.state["texts"]])
    names = np.array(PAPER_ACTIONS)[replay["actions"]]
    wanted = (texts[replay["goals"]] == names[:, None]).any(1) & (replay["kinds"] != Kind.FINAL)
    outcomes = np.where(replay["observations"][:, SLEEPING], Outcome.ASLEEP, Outcome.NOTHING)
    captioner = TransitionCaptioner("paper", "loose")
    at_hand = np.array(captioner(replay["observations"], replay["actions"], outcomes)) != ""
    return replay["rewards"], wanted, at_hand


def check_rewards(folder):
    """Recomputes the paper's rewards, as far as the replay's states and actions decide them."""
    rewards, wanted, at_hand = _replayed(folder)
    assert (wanted & at_hand).sum() > 10
    assert rewards[wanted & at_hand] == pytest.approx(1, abs=1e-4)
    assert not rewards[~wanted].any()


def check_default_rewards(folder):
    """A goal pays by its rarity, a repeat pays 0.2, and an attempt that fails pays nothing."""
    rewards, wanted, at_hand = _replayed(folder)
    firsts, repeats = rewards[wanted & (rewards > 0)], rewards[~wanted & (rewards > 0)]
    assert len(firsts) > 10
    assert 0.999 < firsts.min() < firsts.max() < 7.1
    assert repeats == pytest.approx(0.2, abs=1e-4)
    assert not rewards[wanted & at_hand].all()
