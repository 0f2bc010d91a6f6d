"""Compares the LLM's yes and no with Housekeep's human annotations."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

from tqdm import tqdm

from ellm.config.settings import Settings
from ellm.envs.housekeep.captions import candidates, holding, place
from ellm.envs.housekeep.files import EpisodeRecord, read_episode, read_episodes, scene_files
from ellm.envs.housekeep.flat import receptacle_names, spoken
from ellm.envs.housekeep.settings import Options
from ellm.run.local_services import local_llm
from llm_service.client import GoalClient, LLMAccess

USUAL_CALIBRATION = 1.0

Truth = dict[tuple[str, str], bool]
"""For an object and a receptacle, whether it belongs there."""


def measure(settings: Settings, episodes: Sequence[int], whole_scene: bool) -> dict[str, Any]:
    options = Options(**settings.env.part_options)
    path, _ = scene_files(options.data_dir, options.scene)
    records = [read_episode(path, each) for each in episodes]
    truths = {str(each.episode_id): truth_of(each, each.misplaced_count) for each in records}
    if whole_scene:
        everything = (truth_of(each, len(each.objs_cats)) for each in read_episodes(path).values())
        truths["all"] = {pair: right for each in everything for pair, right in each.items()}
    deviations = settings.goals.part_options.get("calibration")
    ways = {"plain": None, "calibrated": USUAL_CALIBRATION if deviations is None else deviations}
    with local_llm(settings) as access:
        rows = {
            name: {"pairs": len(truth), "right_pairs": sum(truth.values())}
            | {way: _accuracy(truth, access, ways[way]) for way in ways}
            for name, truth in truths.items()
        }
    return {"scene": options.scene, "model": settings.llm.model, "episodes": rows}


def truth_of(record: EpisodeRecord, objects: int) -> Truth:
    return {
        (spoken(thing), name): bool(row[column])
        for name, row in zip(receptacle_names(record), record.end_matrix, strict=True)
        for column, thing in enumerate(record.objs_cats[:objects])
        if name
    }


def _accuracy(truth: Truth, access: LLMAccess, calibration: float | None) -> dict[str, Any]:
    """Returns the percentages of right pairs accepted, wrong ones rejected, and precision."""
    things, names = (sorted(set(each)) for each in zip(*truth, strict=True))
    goals = access.goals.model_copy(update={"calibration": calibration, "max_goals": len(names)})
    client = GoalClient(
        replace(access, goals=goals),
        SimpleNamespace(candidates=partial(candidates, receptacles=names)),
    )
    accepted = {
        goal
        for thing in tqdm(things, unit=" objects", leave=False, disable=None)
        for goal in client.goals([holding(thing, names)])[0]
    }
    said = {pair: place(*pair) in accepted for pair in truth}
    return {
        "match": _percent([said[pair] for pair in truth if truth[pair]]),
        "mismatch": _percent([not said[pair] for pair in truth if not truth[pair]]),
        "precision": _percent([truth[pair] for pair in truth if said[pair]]),
    }


def _percent(flags: list[bool]) -> float | None:
    return 100 * sum(flags) / len(flags) if flags else None
