"""TextWorld Commonsense's objects and their places, for `ellm bench-grades`."""

import json
from contextlib import closing
from importlib.resources import files

from ellm.benchmarks.grades.cases import Case, LabelledSet, World
from ellm.config.loading import merge_settings
from ellm.config.settings import Settings
from ellm.envs.textworld.game import Game

OBJECTS = 40


def load(_: Settings) -> LabelledSet:
    """Returns the first objects of the train fold's games, each with every place in its room."""
    env = merge_settings(preset="twc").env
    choices: dict[str, dict[str, Case]] = {}
    with closing(Game("twc", env.part_options["parameters"], "train", 100)) as game:
        objects = files("textworld_express").joinpath("twc_objects.folds.json").read_text()
        labels, seed = json.loads(objects)["train"], 0
        while len(choices) < OBJECTS:
            info = game.reset(seed=seed)[1]
            for command in info["commands"]:
                if command.startswith(("open", "take")):
                    info = game.step(command)[-1]
            for command in filter(lambda each: each.startswith("put "), info["commands"]):
                thing, _in, place = command.removeprefix("put ").rpartition(" in ")
                event = f"You put the {thing} in the {place}."
                is_right = place in labels[thing]["locations"]
                choices.setdefault(thing, {})[place] = Case(event, is_right)
            seed += 1
    world = World(str(env.description), [[*e.values()] for e in choices.values()][:OBJECTS])
    return LabelledSet("TextWorld Commonsense", "its authors", [world])
