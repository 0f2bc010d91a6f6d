"""Crafter's commands."""

from typing import Any

from ellm.cli.command import JSON, NEW_FOLDER, argument, arguments_of, command, print_json
from ellm.cli.runs import show_scores
from ellm.envs.crafter.labels import CollectionOptions, collect_labels
from ellm.envs.crafter.scoring import BUDGET, score

FIGURES = {
    f"{episodes}_crafter_score": episodes + " Crafter score {:.2f}%"
    for episodes in ("evaluation", "training")
}


@command(
    "score",
    argument("files", "FILE", "a run folder, a stats.jsonl, or a score file", nargs="+"),
    argument("--budget", "N", "count episodes that end within N steps", type=int, default=BUDGET),
    JSON,
    calls=lambda files, budget: score(*files, budget=budget),
)
def _score(scores: dict[str, Any]) -> None:
    """Compute the Crafter score of recorded episodes."""
    if len(scores.get("methods", ())) < 2:
        show_scores(scores)
        return
    for name, each in scores["methods"].items():
        print(
            f"{name!r}: training Crafter score {each['training_crafter_score']:.2f}%, "
            f"{each['achievements_per_episode']:.2f} achievements, {each['seeds']} seeds"
        )


@command("captioner collect", NEW_FOLDER, *arguments_of(CollectionOptions), JSON)
def _collect(json: bool, **given: Any) -> None:
    """Film Crafter, with synthetic labels."""
    result = collect_labels(**given)
    text = f"{result['pairs']:,} pairs from {result['worlds']:,} worlds, in {given['out']}"
    print_json(result) if json else print(text)
