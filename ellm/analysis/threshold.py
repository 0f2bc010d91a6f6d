"""Shows what a similarity threshold accepts and rejects."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from actors.envs.registry import create_envs
from ellm.cluster.failures import explained_failures
from ellm.config.loading import as_pretraining
from ellm.config.settings import Settings
from ellm.run.pinning import pin_models
from ellm_common.errors import InputError
from reward_service.service import SimilarityService

LADDER = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
NEAREST = 50

Pair = dict[str, Any]


def inspect(settings: Settings, goals: Sequence[str]) -> dict[str, Any]:
    """Measures whether goals pay for their own deed in other words, and for no other deed."""
    settings = pin_models(as_pretraining(settings, "everything"))  # so the encoder is checked
    threshold = settings.reward.threshold
    envs = create_envs(settings.env, 1)
    envs.close()  # only its words are needed
    captions = list(envs.deeds)
    meant = {text: goal for goal, texts in envs.rewordings.items() for text in texts}
    texts = list(dict.fromkeys([*captions, *meant, *goals]))
    reward = settings.reward
    if reward.matcher == "judge":
        raise InputError("reward.matcher=judge has no threshold to inspect")
    with explained_failures():
        scores = SimilarityService(reward).scores(captions, texts)
    cosines = dict(zip(texts, scores.T, strict=True))

    def pair(goal: str, caption: int) -> Pair:
        similarity = float(cosines[goal][caption])
        accepted = similarity > threshold
        return {
            "goal": goal,
            "caption": captions[caption],
            "similarity": similarity,
            "accepted": accepted,
        }

    meanings = [envs.aliases.get(each, each) for each in captions]
    same = [pair(text, captions.index(goal)) for text, goal in meant.items()]
    different = [
        pair(captions[first], second)
        for second in range(len(captions))
        for first in range(second)
        if meanings[first] != meanings[second]
    ]
    return {
        "encoder": settings.reward.encoder,
        "threshold": threshold,
        "thresholds": [
            {
                "threshold": level,
                "rewordings_accepted": _count_above(same, level),
                "other_deeds_accepted": _count_above(different, level),
            }
            for level in sorted({*LADDER, threshold})
        ],
        "rewordings": _ranked(same),
        "other_deed_pairs": len(different),
        "nearest_other_deeds": _ranked(different)[:NEAREST],
        "goals": [pair(goal, int(np.argmax(cosines[goal]))) for goal in goals],
    }


def _count_above(pairs: list[Pair], level: float) -> int:
    return sum(pair["similarity"] > level for pair in pairs)


def _ranked(pairs: list[Pair]) -> list[Pair]:
    return sorted(pairs, key=lambda pair: -pair["similarity"])
