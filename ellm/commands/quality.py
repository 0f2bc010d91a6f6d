"""Judge a run's goals by the game's rules."""

from argparse import ArgumentParser, Namespace

from ellm.api import goal_quality
from ellm.commands.common import add_json, add_overrides, overrides, print_json


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="DIR", help="a run folder")
    parser.add_argument("--episodes", metavar="N", help="how many to play (default: the run's)")
    parser.add_argument(
        "--states",
        type=int,
        metavar="N",
        help="judge a sample of their states (default: all; for another LLM or prompt, 200)",
    )
    add_overrides(parser)
    add_json(parser)


def run(arguments: Namespace) -> None:
    result = goal_quality(
        arguments.run,
        episodes=arguments.episodes,
        states=arguments.states,
        overrides=overrides(arguments),
    )
    if arguments.json:
        print_json(result)
        return
    for column in ("suggested", "rewarded"):
        if table := result[column]:
            print(f"{column.capitalize()}: {table['goals']:,} goals")
            for name, percent in table["percent"].items():
                examples = ", ".join(map(repr, table["commonest"][name]))
                print(f"  {name.replace('_', ' '):<21}{percent:5.1f}%  {examples}")
    print(f"Never suggested in {result['states']:,} states: {_listed(result['never_suggested'])}")
    print(f"Of those, within reach at some time: {_listed(result['missed_within_reach'])}")


def _listed(names: list[str]) -> str:
    return ", ".join(names) or "none"
