"""A run's status as text."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from ellm.monitoring.states import ENDED

_LEVELS = "▁▂▃▄▅▆▇█"
_CURVE_WIDTH = 48
_MAX_ACTORS = 8


def render(status: Mapping[str, Any]) -> str:
    if "runs" in status:
        return _render_runs(status["runs"])
    run, agent = status["run"], status["agent"]
    state, left = status["state"], status["seconds_left"]
    rates = sorted(status["success_rates"].items(), key=lambda pair: -pair[1])
    total = f" of {run['steps']:,}" if run["steps"] else ""  # a wrapper does not know it
    unread = status.get("llm_unreadable")
    rows = {
        "Run": f"{run['name']} ({run['method']}, seed {run['seed']}): {state}",
        "Reason": status.get("reason"),
        "Progress": f"{status['steps']:,}{total} steps in "
        + _duration(status["wall_seconds"])
        + (f", {_duration(left)} left" if left else ""),
        "Throughput": None if state in ENDED else _throughput(status),
        "Cache": f"{_number(status['cache_hit_rate'], '.3%')} hits: "
        + ", ".join(f"{tier} {count:,}" for tier, count in status["lookups"].items()),
        "LLM": f"{status['llm_queries']:,} prompts, {status['llm_queue']:,} queued, batches of "
        f"{_number(status['llm_batch_size'])}, {_number(status['llm_latency_seconds'])} s each"
        + (f"; {unread:,} replies made no sense" if unread else ""),
        "Replay": f"{status['replay_fill']:.0%} full, policy lag {_number(status['policy_lag'])} "
        f"updates, epsilon {_number(status['epsilon'], '.2f')}",
        "Learner": _split(status["learner_time"]),
        "Actors": _split(status["actor_time"]),
        "Restarts": ", ".join(f"{k} {n}" for k, n in status["restarts"].items() if n) or "none",
        "Learning": f"{_sparkline([value for _, value in status['curve']])} "
        f"{_number(status['score'])} {(status['measure'] or '').lower()}".strip(),
        "Unlocks": ", ".join(f"{name} {rate:.0f}%" for name, rate in rates if rate),
    }
    read = status.get("llm_prompt_tokens")
    if read:
        rows["Tokens"] = f"{read:,} in prompts, {status['llm_reply_tokens']:,} in replies"
    if state in ENDED and state != "finished":
        rows["Resume"] = status.get("resume")
    if state == "training" and status.get("llm_activity"):
        rows["Waiting"] = status["llm_activity"]
    if status.get("warning"):
        rows["Warning"] = status["warning"]
    if agent:
        rows |= {
            "Caption": agent["caption"],
            "Goals": ", ".join(agent["goals"]),
            "Rewards": ", ".join(f"{e['caption']} +{e['reward']:.2f}" for e in agent["rewards"]),
        }
    shown = {label: text for label, text in rows.items() if text is not None}
    return "\n".join(f"{label:<12}{printable(text) or '-'}" for label, text in shown.items())


def _throughput(status: Mapping[str, Any]) -> str:
    actors = sorted(status["actor_steps_per_second"].values())
    each = " ".join(f"{rate:,.0f}" for rate in actors)
    return (
        f"{status['steps_per_second']:,.0f} steps/s, "
        f"{status['updates_per_second']:,.1f} updates/s; per actor "
        + (each if len(actors) <= _MAX_ACTORS else f"{actors[0]:,.0f} to {actors[-1]:,.0f}")
    )


def _render_runs(runs: Mapping[str, Mapping[str, Any]]) -> str:
    width, lines = max(map(len, runs)), []
    for path, each in runs.items():
        if "run" not in each:
            lines.append(f"{path:<{width}}  unreadable: {each['warning']}")
            continue
        steps, total, left = each["steps"], each["run"]["steps"], each["seconds_left"]
        done = f"{steps / total:>4.0%} of {total:,}" if total else f"{steps:,}"
        line = f"{path:<{width}}  {each['state']:<10}  {done} steps"
        if each["measure"]:
            line += f", {_number(each['score'])} {each['measure'].lower()}"
        if left:
            line += f", {_duration(left)} left"
        if each.get("reason"):
            line += f"; {each['reason']}"
        lines.append(line)
    finished = sum(each["state"] == "finished" for each in runs.values())
    return "\n".join(
        [*map(printable, lines), f"{finished} of {len(runs)} started runs have finished"]
    )


def _number(value: float | None, style: str = ".1f") -> str:
    return "-" if value is None else format(value, style)


def _duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _split(shares: Mapping[str, float]) -> str:
    ranked = sorted(shares.items(), key=lambda pair: -pair[1])
    return ", ".join(f"{part} {share:.0%}" for part, share in ranked if share >= 0.005)


def _sparkline(values: Sequence[float]) -> str:
    low = min(0, *values) if values else 0
    span = max(values, default=0) - low or 1
    kept = values[:: len(values) // _CURVE_WIDTH + 1]
    return "".join(_LEVELS[round((value - low) / span * (len(_LEVELS) - 1))] for value in kept)


def printable(text: str) -> str:
    """Replaces unprintable characters, so that no text can send the terminal control codes."""
    return "".join(each if each.isprintable() else "?" for each in text)
