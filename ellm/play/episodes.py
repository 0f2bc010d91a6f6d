"""Plays an agent's episodes one by one, on unseen worlds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from actors.goals.novelty import ActiveGoals
from ellm.agent.video import VideoRecorder, check_video
from ellm.play.agent import Agent
from ellm.play.world import ONLY


@dataclass
class Played:
    """The first three lists have one more entry than there were steps."""

    observations: list[np.ndarray] = field(default_factory=list)
    captions: list[str] = field(default_factory=list)
    transitions: list[str] = field(default_factory=list)
    goals: list[list[str]] = field(default_factory=list)
    actions: list[int] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    achieved_at: dict[str, int] = field(default_factory=dict)
    terminated: bool = False


def episodes(
    agent: Agent, count: int, orders: Sequence[str] | None, max_steps: int | None = None
) -> Iterator[Played]:
    """With `orders`, each is dropped once achieved, and an episode ends with the last."""
    [follower] = agent.followers(1)
    with agent.make_world() as world:
        for number in range(count):
            played, ended = Played(), False
            observation, info = world.reset(seed=None if number else agent.settings.seed)
            follower.reset()
            while True:
                follower.see(observation, info)
                for goal in follower.achieved:
                    played.achieved_at.setdefault(goal, len(played.actions))
                played.observations.append(observation)
                played.captions += world.envs.captions_for_llm(ONLY)
                played.transitions.append(info["transition"])
                left = orders and [each for each in orders if each not in played.achieved_at]
                if ended or len(played.actions) == max_steps or (orders and not left):
                    break
                played.actions.append(follower.choose(left, agent.epsilon))
                played.goals.append(follower.goals)
                observation, reward, played.terminated, cut_off, info = world.step(
                    played.actions[-1]
                )
                played.rewards.append(reward)
                ended = played.terminated or cut_off
            yield played


def play(
    agent: Agent, goals: Sequence[str], count: int, max_steps: int | None, video: Path | None
) -> dict[str, Any]:
    if video:
        check_video(video)
    orders, film = agent.orders(goals) or None, VideoRecorder()
    results: list[dict[str, Any]] = []
    loop = agent.followers(1)[0].loop
    loop.observers += [film.follow(loop)] if video else []
    for played in episodes(agent, count, orders, max_steps):
        if orders and loop.observers:  # so that the video shows how they ended
            left = ["" if each in played.achieved_at else each for each in orders]
            film.before_step(
                ActiveGoals(ONLY, *(loop.texts.intern(e)[None] for e in (orders, left)))
            )
        loop.observers.clear()
        results.append(
            {
                "steps": len(played.actions),
                "game_reward": sum(played.rewards),
                "achieved_at": played.achieved_at,
                "terminated": bool(played.terminated),
            }
        )
    if video:
        film.save(video)
    return {
        "goals": [
            {"text": text, "understood_as": goal, "plan": agent.plan(text)}
            | {"success_rate": fmean(goal in each["achieved_at"] for each in results)}
            for text, goal in zip(goals, map(agent.understand, goals), strict=True)
        ],
        "episodes": results,
    }
