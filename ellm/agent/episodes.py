"""Plays an agent's episodes one by one, on unseen worlds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from statistics import fmean
from typing import Any

import gymnasium
import numpy as np

from actors.envs.batched import EnvView
from actors.envs.commands import observation_text
from actors.goals.episode import EpisodeGoals
from ellm.agent.agent import Agent
from ellm.agent.video import VideoRecorder
from ellm.agent.world import ONLY
from ellm.store.outputs import OutputFile


@dataclass
class Played:
    """A played episode. Observations, captions and transitions outnumber its steps by one."""

    seed: int
    observations: list[Any] = field(default_factory=list)
    choices: list[Any] = field(default_factory=list)
    """Each state's commands in a text game, or else its mask or None."""
    captions: list[str] = field(default_factory=list)
    transitions: list[str] = field(default_factory=list)
    goals: list[list[str]] = field(default_factory=list)
    actions: list[Any] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    achieved_at: dict[str, int] = field(default_factory=dict)
    terminated: bool = False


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
    [player] = agent.players(1)
    played, ended = Played(seed), False
    observation, info = env.reset(seed=seed)
    player.reset()
    while True:
        player.see(observation, info)
        for goal in player.achieved:
            played.achieved_at.setdefault(goal, len(played.actions))
        _note_state(played, player.envs, observation)
        played.captions += player.envs.captions_for_llm(ONLY)
        played.transitions.append(player.transition)
        left = orders and [each for each in orders if each not in played.achieved_at]
        if ended or len(played.actions) == max_steps or (orders and not left):
            return played
        played.actions.append(player.choose(left, agent.epsilon))
        played.goals.append(player.goals)
        observation, reward, terminated, cut_off, info = env.step(played.actions[-1])
        played.rewards.append(float(reward))
        played.terminated, ended = bool(terminated), bool(terminated or cut_off)


def _note_state(played: Played, envs: EnvView, observation: Any) -> None:
    if envs.has_commands:  # a `World` gives the learner's numbers, which nobody reads
        is_text = not isinstance(observation, np.ndarray)
        played.observations.append(observation_text(observation) if is_text else "")
        played.choices += envs.commands(ONLY)
    else:
        played.observations.append(envs.observe(ONLY)[0])
        masks = envs.action_masks(ONLY)
        played.choices.append(None if masks is None else masks[0])


def episodes(
    agent: Agent, count: int, orders: Sequence[str] | None, max_steps: int | None = None
) -> Iterator[Played]:
    """Plays `count` episodes, on worlds that the agent's `seed` setting decides."""
    seeds = chain([agent.settings.seed], unseen_seeds(agent.settings.seed))
    with agent.make_world() as world:
        for seed in islice(seeds, count):
            yield play_episode(agent, world, seed, orders, max_steps)


def play(
    agent: Agent, goals: Sequence[str], count: int, max_steps: int | None, video: OutputFile | None
) -> dict[str, Any]:
    """Plays `count` episodes, and returns what `ellm play` tells of them."""
    orders = agent.orders(goals) or None
    [player] = agent.players(1)
    film = VideoRecorder(lambda: player.envs)
    if video:
        player.observers.append(film)
    results: list[dict[str, Any]] = []
    for played in episodes(agent, count, orders, max_steps):
        if orders and player.observers:  # so that the video shows how they ended
            left = tuple(each for each in orders if each not in played.achieved_at)
            film.before_step([EpisodeGoals(0, suggested=tuple(orders), active=left)])
        player.observers.clear()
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
