"""Housekeep's objects and their places, for `ellm bench-grades`."""

from ellm.benchmarks.grades.cases import Case, LabelledSet, World
from ellm.config.settings import Settings
from ellm.envs.housekeep.accuracy import truth_of
from ellm.envs.housekeep.captions import place
from ellm.envs.housekeep.environment import Housekeep
from ellm.envs.housekeep.files import episodes_file, read_episodes

SCENE, OBJECTS = "Pomaria_2_int", 30


def load(settings: Settings) -> LabelledSet:
    """Returns the first objects that belong somewhere in the flat, each with all of its places."""
    path = episodes_file(settings.env.part_options.get("data_dir"), SCENE)
    choices: dict[str, dict[str, Case]] = {}
    for record in read_episodes(path).values():
        for (thing, where), is_right in truth_of(record, len(record.objs_cats)).items():
            choices.setdefault(thing, {})[where] = Case(place(thing, where), is_right)
    placed = [[*e.values()] for e in choices.values() if any(c.is_right for c in e.values())]
    return LabelledSet(
        "Housekeep", "its annotators", [World(Housekeep.description, placed[:OBJECTS])]
    )
