"""Grades labelled events as a run would, and compares the grades with the labels."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from actors.envs.description import EnvDescription
from actors.goals.discover.advisor import Advisor
from actors.goals.discover.catalogue import Catalogue
from actors.goals.discover.grading import Scale
from actors.goals.discover.judgement import Embed, Judgement
from actors.goals.discover.notes import Notes, Tally
from actors.goals.discover.options import DEFAULTS
from actors.goals.discover.phrases import fold
from actors.goals.discover.questions import Questions
from actors.goals.discover.variables import MOST_SAMPLES
from ellm.benchmarks.grades.cases import Case, LabelledSet, World
from ellm.config.fields import Carried
from ellm.config.loading import as_pretraining, merge_settings
from ellm.config.settings import Settings
from ellm.extensions import extensions
from ellm.run.local_services import local_models
from ellm.run.pinning import pin_checked
from ellm_common.errors import InputError
from ellm_common.files import read_yaml
from llm_service.client import LLMAccess, QueryClient
from reward_service.vector_cache import VectorCache

SITUATIONS = {"Situations": "situations.yaml", "Situations, held out": "held-out.yaml"}
ASIDES = ("It is Monday.", "It is Saturday.")
"""Each state has one of these too, which should change nothing."""


def measure(settings: Settings) -> dict[str, Any]:
    """Returns a row for each set, and the reason for each that cannot be loaded here."""
    rows, skipped = [], []
    if settings.llm.dtype == "auto":  # as a run with discovered goals has it
        settings = merge_settings(settings, overrides=Carried({"llm.dtype": DEFAULTS["llm.dtype"]}))
    with local_models(pin_checked(as_pretraining(settings, "ellm")), served=False) as models:
        assert models.llm is not None
        assert models.similarity is not None
        embed = VectorCache(models.similarity.embed, 10_000).stacked
        own = (partial(_situations, *each) for each in SITUATIONS.items())
        for load in (*extensions("grade_set:load"), *own):
            try:
                labelled = load(settings)
            except InputError as error:
                skipped.append(str(error))
                continue
            choices = [each for e in labelled.worlds for each in _graded(e, models.llm, embed)]
            rows.append(
                {"set": labelled.name, "labelled_by": labelled.labelled_by, **_scores(choices)}
            )
    return {"model": settings.llm.model, "sets": rows, "skipped": skipped}


def _scores(choices: list[list[tuple[float, bool]]]) -> dict[str, Any]:
    """A tie for the best grade counts as a draw among those tied."""
    right, wrong = (
        np.array([grade for each in choices for grade, label in each if label == wanted])
        for wanted in (True, False)
    )
    bests = ([label for grade, label in each if grade == max(each)[0]] for each in choices)
    return {
        "choices": len(choices),
        "best_is_right": fmean(map(fmean, bests)),
        "right_approved": float((right > 0).mean()),
        "wrong_rejected": float((wrong <= 0).mean()),
        "auc": float((np.sign(right[:, None] - wrong).mean() + 1) / 2),
    }


def _graded(world: World, llm: LLMAccess, embed: Embed) -> Iterator[list[tuple[float, bool]]]:
    """Yields the grades and labels of each choice."""
    catalogue, client = Catalogue(), QueryClient(llm)
    catalogue.add(_as_if_played(world))
    advisor = Advisor(Questions(llm.templates, world.description), EnvDescription(0))
    while True:
        scale = Scale.fit(catalogue.anchors)
        judgement = Judgement(catalogue, scale, embed) if scale else None
        if judgement:
            judgement.grade_all()
        questions = list(advisor.questions(catalogue, judgement))
        if not questions:
            break
        answers = client.answers([each.query for each in questions])
        for each in questions:
            each.take(answers[each.query])
    for choice in world.choices:
        entries = [(catalogue.entries[fold(case.event)], case) for case in choice]
        yield [
            (e.situations.get(case.sentence, e.grade or 0), case.is_right) for e, case in entries
        ]


def _as_if_played(world: World) -> Notes:
    """Returns the notes of an actor who has met each case. A choice's events are alternatives."""
    notes, states = Notes(), defaultdict[str, list[str]](list)
    for number, choice in enumerate(world.choices):
        held = frozenset([f"choice {number}"])
        for case in choice:
            notes.tallies[fold(case.event)] = Tally(
                case.event, MOST_SAMPLES, leaves=held, uses=held
            )
            states[fold(case.event)] += [f"{case.sentence} {e}" for e in ASIDES if case.sentence]
    for key, each in states.items():
        notes.samples[key] = list(itertools.islice(itertools.cycle(each), MOST_SAMPLES))
    return notes


def _situations(name: str, file: str, _: Settings) -> LabelledSet:
    worlds = []
    for world in read_yaml(Path(__file__).with_name(file)):
        choices = [
            [Case(deed, each in right, each) for each in right + wrong]
            for deed, (right, wrong) in world["deeds"].items()
        ]
        worlds.append(World(world["description"], choices))
    return LabelledSet(name, "a model", worlds)
