"""The commands that use a trained agent."""

from typing import Any

import click

from ellm.cli.common import CHECKPOINT, FORCE, JSON, RUN, SET, VIDEO, cli, show, together
from ellm.play.api import export_agent, play_agent, record_dataset

_GOALS = click.option(
    "--goal", "goals", metavar="TEXT", multiple=True, help="An order in words. May be repeated."
)
_AGENT = together(RUN, CHECKPOINT, SET, JSON)


@cli.command()
@click.option("--episodes", metavar="N", default="1", help="How many worlds to play.")
@click.option("--max-steps", metavar="N", help="The length of an episode, if not the env's.")
@together(_GOALS, VIDEO, FORCE, _AGENT)
def play(as_json: bool, **given: Any) -> None:
    """Play a run's agent, under your orders or the LLM's goals."""
    show(play_agent(**given), as_json, _show_play)


def _show_play(result: dict[str, Any]) -> None:
    for number, each in enumerate(result["episodes"], 1):
        done = ", ".join(f"{goal!r} at step {step}" for goal, step in each["achieved_at"].items())
        end = ", when the game ended" * each["terminated"]
        print(f"Episode {number}, {each['steps']:,} steps{end}: {done or 'no goal achieved'}")
    for goal in result["goals"]:
        print(
            f"{goal['text']!r} was understood as {goal['understood_as']!r}, and done in "
            f"{goal['success_rate']:.0%} of episodes"
        )
        first = goal["plan"][:-1]
        if first:
            print(f"  It has learned that this comes first: {', '.join(map(repr, first))}")


@cli.command()
@click.option("--out", metavar="FILE", required=True, help="Such as agent.onnx.")
@together(FORCE, _AGENT)
def export(as_json: bool, **given: Any) -> None:
    """Write a run's Q-network as ONNX."""
    show(export_agent(**given), as_json, _show_export)


def _show_export(result: dict[str, Any]) -> None:
    for name, each in result["inputs"].items():
        print(f"{name}: {each['dtype']} [{', '.join(map(str, each['shape']))}]. {each['meaning']}.")
    print(f"{result['output']}.")
    print(f"Its metadata `ellm` has this, and the vectors of {len(result['goal_vectors'])} goals.")


@cli.command()
@click.option("--out", metavar="DIR", required=True, help="A folder of Minari datasets.")
@click.option("--episodes", metavar="N", default="10", help="How many worlds to play.")
@together(_GOALS, _AGENT)
def record(as_json: bool, **given: Any) -> None:
    """Record a run's agent as a Minari dataset, with its captions and goals."""
    show(record_dataset(**given), as_json, _show_dataset)


def _show_dataset(result: dict[str, Any]) -> None:
    print(f"Recorded {result['episodes']:,} episodes, {result['steps']:,} steps. To open them, set")
    print(f"MINARI_DATASETS_PATH={result['folder']}")
    print(f"and call minari.load_dataset({result['dataset_id']!r})")
