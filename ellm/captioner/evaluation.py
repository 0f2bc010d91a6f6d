"""Evaluates a trained captioner on frames that it has not seen."""

import json
import logging
import time
from pathlib import Path
from typing import Any

from actors.captioners.service import CaptionerError, CaptionService
from ellm.captioner.collecting import unseen_footage
from ellm.captioner.labels import Footage, LabelFile
from ellm.captioner.model_folder import EVALUATION, FORMAT_VERSION, StoredCaptioner
from ellm.captioner.options import EvaluationOptions
from ellm.captioner.rates import Payments, state_errors
from ellm.errors import InputError
from ellm.text_files import replacing
from reward_service.encoder import EncoderSimilarity
from reward_service.settings import RewardSettings

logger = logging.getLogger("ellm.captioner")


def evaluate(stored: StoredCaptioner, options: EvaluationOptions, progress: bool) -> dict[str, Any]:
    """The result is kept in the model's folder, for reports."""
    own, footage = stored.description, _footage(stored, options, progress)
    kinds = [kind for kind in own.arguments if any(line.has(kind) for line in footage.lines)]
    if not kinds:
        raise InputError(f"{options.data} has no {' or '.join(own.arguments)} labels")
    service = CaptionService(stored.blueprint(*kinds))
    result: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "architecture": own.architecture,
        "digest": stored.digest,
        "synthetic": footage.header.synthetic,
    }
    for kind in kinds:
        lines, clips = footage.of(kind)
        try:
            service.caption(kind, clips[:1])  # it loads before the clock starts
        except CaptionerError as error:
            raise InputError(f"{stored.path}: {error}") from None
        started = time.perf_counter()
        captions = service.caption(kind, clips)
        speed = {"captions_per_second": round(len(clips) / (time.perf_counter() - started), 1)}
        if kind == "state":
            result["state"] = state_errors(lines, captions) | speed
        else:
            similarity = EncoderSimilarity(RewardSettings(encoder=own.sentence_encoder))
            payments = Payments(lines, captions, footage.header.goals, similarity)
            result |= speed | payments.details(own.threshold or 0)
    try:
        with replacing(stored.path / EVALUATION) as file:
            file.write(json.dumps(result, indent=2) + "\n")
    except OSError as error:
        logger.warning("Cannot keep %s in %s: %s", EVALUATION, stored.path, error)
    return result


def _footage(stored: StoredCaptioner, options: EvaluationOptions, progress: bool) -> Footage:
    own = stored.description
    if options.data:
        data = LabelFile.read(Path(options.data).expanduser())
        return data.load(data.lines, own.frame_size)
    if not own.rules:
        raise InputError(
            f"{stored.path} was trained on your own frames; give others, that it has not seen, "
            "with --data"
        )
    return unseen_footage(options.pairs, own.frame_size, own.rules, options.seed, progress)
