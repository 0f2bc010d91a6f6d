"""Trains captioners on labelled frames."""

import logging
import math
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save
from tqdm import tqdm

from actors.captioners.base import Captioner, Label, Stage
from actors.captioners.clipcap import ClipCap, Pinned
from actors.captioners.compact import CompactStates, CompactTransitions, facts_in
from actors.settings import CaptionKind
from ellm.captioner.labels import LabelFile, LabelledFrames, Line
from ellm.captioner.options import CLIP, DINO, TrainingOptions
from ellm.captioner.rates import Payments, state_errors
from ellm.run.pinning import pinned_name
from ellm.store.captioner_folder import Description, StoredCaptioner
from ellm_common.devices import choose_device
from ellm_common.errors import InputError, first_line
from reward_service.service import SimilarityService
from reward_service.settings import RewardSettings

logger = logging.getLogger("ellm.captioner")

MIN_LABELS = 2
WEIGHT_DECAY = 0.05


def train(data: LabelFile, out: Path, options: TrainingOptions, progress: bool) -> dict[str, Any]:
    rng, started = np.random.default_rng(options.seed), time.monotonic()
    lines, held_out = data.split()
    if options.max_labels:
        lines = _sample(lines, options.max_labels, rng)
        held_out = _sample(held_out, max(MIN_LABELS, options.max_labels // 4), rng)
    kinds = _kinds(data, lines, held_out, options)
    encoder, _ = pinned_name(options.sentence_encoder)
    size = data.frame_size()
    trainer = _Trainer(options, rng, progress)
    training, validation = data.load(lines, size), data.load(held_out, size)

    models, results = {}, {"labels": len(lines), "synthetic": data.header.synthetic}
    checked: dict[str, Any] = {"labels": len(held_out)}
    for kind in kinds:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(options.seed)
            models[kind] = trainer.train(kind, training)
        labelled, clips = validation.of(kind)
        captions = models[kind].caption(clips)
        if kind == "state":
            checked["state"] = state_errors(labelled, captions)
            continue
        similarity = SimilarityService(RewardSettings(encoder=encoder, gpus=options.gpus))
        goals = [*(line.goal for line in lines), *data.header.goals]
        payments = Payments(labelled, captions, goals, similarity)
        threshold = payments.best_threshold()
        checked |= {"threshold": threshold} | payments.rates(threshold)

    record = results | {"seconds": round(time.monotonic() - started), "validation": checked}
    description = Description(
        architecture=options.architecture,
        frame_size=size,
        arguments={kind: model.arguments for kind, model in models.items()},
        threshold=checked.get("threshold"),
        sentence_encoder=encoder,
        rules=data.header.rules,
        training=record | {"options": options.model_dump(exclude={"gpus"})},
    )
    weights = torch.nn.ModuleDict({str(kind): models[kind] for kind in kinds}).cpu().state_dict()
    StoredCaptioner(out, description, save(weights)).write()
    return record


@dataclass
class _Trainer:
    options: TrainingOptions
    rng: np.random.Generator
    progress: bool

    def train(self, kind: CaptionKind, labelled: LabelledFrames) -> Captioner:
        lines, clips = labelled.of(kind)
        labels = labels_to_learn(kind, lines)
        model = self._create(clips.shape[1], clips.shape[2], labels)
        model.move_to(choose_device(self.options.gpus, "captioner"))
        inputs = model.prepare(clips)
        first = model.warm_up(labels)
        if first:
            self._fit(first, inputs, labels, f"Warming up on {kind}s", None)
        schedule = model.schedule._replace(epochs=self.options.epochs or model.schedule.epochs)
        main = Stage([*model.parameters()], model.loss, schedule)
        self._fit(main, inputs, labels, f"Training on {kind}s", self.options.max_updates)
        return model.eval()

    def _fit(
        self, stage: Stage, inputs: torch.Tensor, labels: list[Label], title: str, most: int | None
    ) -> None:
        parameters, (epochs, batch_size, lr) = stage.parameters, stage.schedule
        count = math.ceil(len(labels) / batch_size)
        steps = min(epochs * count, most or epochs * count)
        optimiser = torch.optim.AdamW(parameters, lr, weight_decay=WEIGHT_DECAY, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min(10 * (step + 1) / steps, 1 - step / steps)
        )
        batches = chain.from_iterable(
            np.array_split(self.rng.permutation(len(labels)), count) for _ in range(epochs)
        )
        hidden = None if self.progress else True
        bar = tqdm(islice(batches, steps), title, steps, disable=hidden)
        for rows in bar:
            loss = stage.loss(inputs[rows].to(parameters[0].device), [labels[e] for e in rows])
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimiser.step()
            schedule.step()
            bar.set_postfix(loss=loss.item(), refresh=False)

    def _create(self, frames: int, side: int, labels: Sequence[Label]) -> Captioner:
        options = self.options
        if options.architecture == "compact":
            return (CompactStates if frames == 1 else CompactTransitions).for_labels(side, labels)
        encoder, decoder = _image_encoder(options.encoder), pinned_name(options.decoder)
        try:
            return ClipCap(frames, encoder, decoder, options.patches, options.dtype, options.layers)
        except (OSError, ValueError, TypeError) as error:
            reason = first_line(error)
            raise InputError(f"cannot use {encoder[0]} with {decoder[0]}: {reason}") from None


def labels_to_learn(kind: CaptionKind, lines: Sequence[Line]) -> list[Label]:
    """Returns the training targets for one kind of captioner.

    Each event gets its commonest wording, since a rarer one may be too far from the goal. A state's
    label says nothing of the event that follows.
    """
    if kind == "state":
        return [Label(line.state or "") for line in lines]
    said: dict[str, Counter[str]] = defaultdict(Counter)
    for line in lines:
        said[line.goal][line.transition or ""] += 1
    return [Label(said[line.goal].most_common(1)[0][0], line.goal) for line in lines]


def _kinds(
    data: LabelFile, lines: list[Line], held_out: list[Line], options: TrainingOptions
) -> list[CaptionKind]:
    kinds: list[CaptionKind] = [options.only] if options.only else ["transition", "state"]
    kinds = [e for e in kinds if options.only or any(line.has(e) for line in data.lines)]
    for kind in kinds:
        counts = [sum(line.has(kind) for line in side) for side in (lines, held_out)]
        if counts[0] < MIN_LABELS or not counts[1]:
            raise InputError(
                f"{data.path} has too few {kind} labels: {counts[0]} to train on, and {counts[1]} "
                "to validate on"
                + (f", with max_labels={options.max_labels}" if options.max_labels else "")
            )
    if "state" in kinds and options.architecture == "compact":
        for state in dict.fromkeys(line.state for line in data.lines):
            if state and not facts_in(state):
                raise InputError(
                    f'{data.path}: the compact model needs states like "You see a cow. You have '
                    f'wood.", not {state!r}; for free text, use clipcap'
                )
        if not any(line.state for line in lines):
            raise InputError(f"{data.path}: every state to train on is empty")
    return kinds


def _sample(lines: list[Line], most: int, rng: np.random.Generator) -> list[Line]:
    return [lines[index] for index in sorted(rng.permutation(len(lines))[:most])]


def _image_encoder(name: str | None) -> Pinned:
    try:
        return pinned_name(name or CLIP)
    except InputError as error:
        if name:
            raise
        logger.warning("Using %s in place of CLIP: %s", DINO, error)
        return pinned_name(DINO)
