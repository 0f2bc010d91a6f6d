"""Plays an agent's episodes one by one, on unseen worlds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from statistics import fmean
from typing import Any

import gymnasium
import numpy as np

from actors.goals.novelty import ActiveGoals
from ellm.agent.video import VideoRecorder
from ellm.play.agent import Agent
from ellm.play.world import ONLY
from ellm.store.outputs import OutputFile
from reward_service.reward import GoalRewards


@dataclass(eq=False)
class Played:
    """An episode, whose first three lists have one more entry than there were steps.

    It observes the goal loop, for the transition captions.
    """

    seed: int
    observations: list[np.ndarray] = field(default_factory=list)
    captions: list[str] = field(default_factory=list)
    transitions: list[str] = field(default_factory=lambda: [""])
    goals: list[list[str]] = field(default_factory=list)
    actions: list[int] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    achieved_at: dict[str, int] = field(default_factory=dict)
    terminated: bool = False

    def before_step(self, active: ActiveGoals) -> None:
        pass

    def after_step(self, active: ActiveGoals, captions: list[str], rewarded: GoalRewards) -> None:
        self.transitions += captions


def unseen_seeds(seed: int) -> Iterator[int]:
    """Yields seeds of episodes without end. Training gives a Gymnasium env those below 2**31."""
    rng = np.random.default_rng(seed)
    while True:
        yield int(rng.integers(2**31, 2**32))


def play_episode(
    agent: Agent,
    env: gymnasium.Env[Any, Any],
    seed: int,
    orders: Sequence[str] | None,
    max_steps: int | None = None,
) -> Played:
    """Plays one episode. Each of the `orders` is dropped once achieved, and the last ends it."""
    [follower] = agent.followers(1)
    played, ended = Played(seed), False
    observation, info = env.reset(seed=seed)
    follower.reset()
    follower.loop.observers.append(played)
    while True:
        follower.see(observation, info)
        for goal in follower.achieved:
            played.achieved_at.setdefault(goal, len(played.actions))
        played.observations.append(follower.loop.envs.observe(ONLY)[0])
        played.captions += follower.loop.envs.captions_for_llm(ONLY)
        left = orders and [each for each in orders if each not in played.achieved_at]
        if ended or len(played.actions) == max_steps or (orders and not left):
            follower.loop.observers.remove(played)
            return played
        played.actions.append(agent.first_action + follower.choose(left, agent.epsilon))
        played.goals.append(follower.goals)
        observation, reward, terminated, cut_off, info = env.step(played.actions[-1])
        played.rewards.append(float(reward))
        played.terminated, ended = bool(terminated), bool(terminated or cut_off)


def episodes(
    agent: Agent, count: int, orders: Sequence[str] | None, max_steps: int | None = None
) -> Iterator[Played]:
    """Plays the worlds that the agent's `seed` stands for."""
    seeds = chain([agent.settings.seed], unseen_seeds(agent.settings.seed))
    with agent.make_world(agent.first_action) as world:
        for seed in islice(seeds, count):
            yield play_episode(agent, world, seed, orders, max_steps)


def play(
    agent: Agent, goals: Sequence[str], count: int, max_steps: int | None, video: OutputFile | None
) -> dict[str, Any]:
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
                "terminated": played.terminated,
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
