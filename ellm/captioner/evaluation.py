"""Evaluates a trained captioner on frames that it has not seen."""

import logging
import time
from pathlib import Path
from typing import Any

from actors.captioners.service import CaptionService
from ellm.captioner.labels import LabelFile, LabelledFrames
from ellm.captioner.options import EvaluationOptions
from ellm.captioner.rates import Payments, state_errors
from ellm.extensions import extensions
from ellm.store.captioner_folder import EVALUATION, FORMAT_VERSION, StoredCaptioner
from ellm_common.errors import InputError, RunError
from ellm_common.files import write_json
from reward_service.service import SimilarityService
from reward_service.settings import RewardSettings

logger = logging.getLogger("ellm.captioner")


def evaluate(stored: StoredCaptioner, options: EvaluationOptions, progress: bool) -> dict[str, Any]:
    """Measures a captioner's errors and speed, and keeps the result in its folder for reports."""
    own, frames = stored.description, _frames(stored, options, progress)
    kinds = [kind for kind in own.arguments if any(line.has(kind) for line in frames.lines)]
    if not kinds:
        raise InputError(f"{options.data} has no {' or '.join(own.arguments)} labels")
    service = CaptionService(stored.spec(*kinds), options.gpus)
    result: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "architecture": own.architecture,
        "digest": stored.digest,
        "synthetic": frames.header.synthetic,
    }
    for kind in kinds:
        lines, clips = frames.of(kind)
        try:
            service.caption(kind, clips[:1])  # it loads before the clock starts
        except RunError as error:
            raise InputError(f"{stored.path}: {error}") from None
        started = time.perf_counter()
        captions = service.caption(kind, clips)
        speed = {"captions_per_second": round(len(clips) / (time.perf_counter() - started), 1)}
        if kind == "state":
            result["state"] = state_errors(lines, captions) | speed
        else:
            similarity = SimilarityService(
                RewardSettings(encoder=own.sentence_encoder, gpus=options.gpus)
            )
            payments = Payments(lines, captions, frames.header.goals, similarity)
            result |= speed | payments.details(own.threshold or 0)
    try:
        write_json(stored.path / EVALUATION, result)
    except OSError as error:
        logger.warning("Cannot keep %s in %s: %s", EVALUATION, stored.path, error)
    return result


def _frames(stored: StoredCaptioner, options: EvaluationOptions, progress: bool) -> LabelledFrames:
    own = stored.description
    if options.data:
        data = LabelFile.read(Path(options.data).expanduser())
        return data.load(data.lines, own.frame_size)
    if not own.rules:
        raise InputError(
            f"{stored.path} was trained on your own frames; give others, that it has not seen, "
            "with --data"
        )
    [unseen_frames] = extensions("labels:unseen_frames")
    return unseen_frames(options.pairs, own.frame_size, own.rules, options.seed, progress)
