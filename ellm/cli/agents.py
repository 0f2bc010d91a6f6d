"""The commands that use a trained agent."""

from typing import Any

from ellm.cli.command import CHECKPOINT, FORCE, JSON, RUN, SET, VIDEO, argument, command
from ellm.play.api import export_agent, play_agent, record_dataset

_GOAL = argument(
    "--goal",
    "TEXT",
    "an order in free words; may be repeated",
    action="append",
    default=[],
    dest="goals",
)
_AGENT = (RUN, CHECKPOINT, SET, JSON)


@command(
    "play",
    argument("--episodes", "N", "how many worlds", default=1),
    argument("--max-steps", "N", "of an episode (default: the environment's)"),
    *(VIDEO, FORCE, _GOAL, *_AGENT),
    calls=play_agent,
)
def _play(result: dict[str, Any]) -> None:
    """Play a run's agent, under your orders or the LLM's goals."""
    for number, each in enumerate(result["episodes"], 1):
        done = ", ".join(f"{goal!r} at step {step}" for goal, step in each["achieved_at"].items())
        end = ", when the game ended" * each["terminated"]
        print(f"Episode {number}, {each['steps']:,} steps{end}: {done or 'no goal achieved'}")
    for goal in result["goals"]:
        print(
            f"{goal['text']!r} was understood as {goal['understood_as']!r}, and done in "
            f"{goal['success_rate']:.0%} of episodes"
        )
        if first := goal["plan"][:-1]:
            print(f"  It has learned that this comes first: {', '.join(map(repr, first))}")


@command(
    "export",
    argument("--out", "FILE", "such as agent.onnx", required=True),
    *(FORCE, *_AGENT),
    calls=export_agent,
)
def _export(result: dict[str, Any]) -> None:
    """Write a run's Q-network as ONNX."""
    for name, each in result["inputs"].items():
        print(f"{name}: {each['dtype']} [{', '.join(map(str, each['shape']))}]. {each['meaning']}.")
    print(f"{result['output']}.")
    print(f"Its metadata `ellm` has this, and the vectors of {len(result['goal_vectors'])} goals.")


@command(
    "record",
    argument("--out", "DIR", "a folder of Minari datasets, new or not", required=True),
    argument("--episodes", "N", "how many worlds", default=10),
    *(_GOAL, *_AGENT),
    calls=record_dataset,
)
def _record(result: dict[str, Any]) -> None:
    """Record a run's agent as a Minari dataset, with its captions and goals."""
    print(f"Recorded {result['episodes']:,} episodes, {result['steps']:,} steps. To open them, set")
    print(f"MINARI_DATASETS_PATH={result['folder']}")
    print(f"and call minari.load_dataset({result['dataset_id']!r})")
