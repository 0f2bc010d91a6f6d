"""Play a run's newest checkpoint on unseen worlds."""

from argparse import ArgumentParser, Namespace

from ellm.api import evaluate
from ellm.commands.common import add_json, add_overrides, overrides, print_scores
from ellm.config import FIELDS, choices


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="DIR", help="a run folder")
    parser.add_argument("--episodes", metavar="N", help="how many worlds (default: the run's)")
    parser.add_argument(
        "--engine", choices=choices(FIELDS["env.engine"]), help="(default: the run's)"
    )
    parser.add_argument(
        "--video", metavar="FILE", help="film the first episode, as .mp4, .webm or .gif"
    )
    add_overrides(parser)
    add_json(parser)


def run(arguments: Namespace) -> None:
    scores = evaluate(
        arguments.run,
        episodes=arguments.episodes,
        engine=arguments.engine,
        overrides=overrides(arguments),
        video=arguments.video,
    )
    print_scores(scores, as_json=arguments.json)
