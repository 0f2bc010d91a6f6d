"""The commands that check, compare and measure."""

from typing import Any

import ellm.api as api
from ellm.analysis.reports.api import report
from ellm.cli.command import JSON, SETTINGS, argument, command, print_json
from ellm.config.parts import load_run_settings
from ellm.extensions import extension
from ellm_common.errors import InputError

SHOWN_DEEDS = 8
_STEPS = argument("--steps", "N", default=api.CHECK_STEPS)
TITLES = {
    "engine": "Steps per CPU-second of random play, resets included",
    "system": "Steps per second of training, with one network, batch and replay ratio",
    "replay": "Bytes per step in the replay",
    "scaling": "At ten times the size",
}
RATIOS = {"share_of_torch": "ellm / torch"} | {
    f"ratio_to_{each}": f"ellm / {each}" for each in ("rllib", "sb3_dqn", "sb3_ppo")
}


@command("check", *SETTINGS, _STEPS, JSON, calls=api.check_environment)
def _check(found: dict[str, Any]) -> None:
    """Play an environment at random, try your own parts, and say what is wrong."""
    deeds = list(found["transition_captions"].items())
    print(f"{found['environment']}: {found['observation']}, {found['actions']} actions")
    print(f"Built-in strategies that suit it: {', '.join(found['strategies']) or 'none'}")
    print(f"In {found['steps']:,} random steps, {found['episodes']:,} episodes ended, with")
    print(f"  {found['state_captions']:,} state captions, such as")
    print(*(f"    {caption!r}" for caption in found["commonest_states"]), sep="\n")
    print(f"  {len(deeds):,} transition captions")
    for caption, count in deeds[:SHOWN_DEEDS]:
        print(f"    {count:>6,}  {caption!r}")
    if found["prompts"] is not None:
        print(f"  {found['prompts']:,} prompts for the LLM")
    for setting, name in found["parts"].items():
        print(f"Tried {setting}={name}")
    print("\n".join(f"Warning: {each}" for each in found["warnings"]) or "Nothing is wrong.")


@command(
    "report",
    argument("sources", "PATH", "a run folder, a folder of them, or a score file", nargs="+"),
    *(argument("--out", "DIR", default="report"), argument("--title", default="ELLM")),
)
def _report(sources: list[str], **given: Any) -> None:
    """Compare runs on one HTML page, with figures and tables as files beside it."""
    print(report(*sources, **given))


@command(
    "bench",
    argument("--only", None, "one part of it; may be repeated", action="append", choices=TITLES),
    *(argument("--seconds", "S", "time for each", type=float, default=10.0), *SETTINGS, JSON),
)
def _bench(only: list[str] | None, seconds: float, json: bool, **source: Any) -> None:
    """Measure speed and memory, side by side with the alternatives."""
    if not 0 < seconds <= 3600:
        raise InputError(f"--seconds must be above 0 and at most 3600, not {seconds}")
    settings = load_run_settings(**source)
    from ellm.benchmarks.suite import measure

    ratios = RATIOS | extension(settings.env.name, "bench:RATIOS", {})
    results = measure(settings, only, seconds)
    if json:
        print_json(dict(results))
    for part, result in results:  # as each comes
        print(TITLES[part])
        for name, value in result.items():
            if part != "scaling":
                style = ".2f" if name in ratios else ",.0f"
                print(f"  {ratios.get(name, name):<18}{value:>10{style}}")
            for row in value if part == "scaling" else ():
                time, memory = row["microseconds"], row["bytes"] / 1e6
                print(f"  {row['size']:>9,} {name:<13}{time:>7.1f} us a step{memory:>8.1f} MB")
