"""The core at work for one wrapper, whatever kind of env that wraps."""

import os
import time
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NoReturn

import numpy as np

from actors.envs.adapter import as_rgb
from actors.envs.batched import NO_PICTURE
from actors.envs.episodes import Episode
from actors.envs.held import HeldStates, describe_captioned
from actors.envs.masks import mask_of
from actors.envs.states import State
from actors.goals.adaptive import AdaptiveGoals
from actors.goals.core import GoalCore
from actors.goals.episode import EpisodeGoals, Payment
from actors.goals.spec import GoalSpec
from actors.observers.recorder import Recorder
from ellm.config.parts import blamed_on
from ellm.run.fit import check_goals_fit
from ellm.run.models import Models, definitions, goal_fields
from ellm.wrapper.link import Link, NoCache
from ellm.wrapper.messages import Request, Update
from ellm.wrapper.naming import name_of
from ellm.wrapper.saved import Learned
from ellm.wrapper.setup import Setup
from ellm.wrapper.surveyor import Surveyor
from ellm_common.errors import InputError
from llm_service.client import LLMAccess

UPDATE_STEPS = 512
"""A wrapper tells the hub of its play after so many steps."""
UPDATE_SECONDS = 1.0
"""With a live page, it does after so long too."""
URGENT_UPDATES = 256
"""So many times, it waits for the verdict on a new caption. Later ones are graded in batches."""


class Rewards:
    """An episode is `start`, `suggest`, and then `pay` and `suggest` for each step."""

    def __init__(
        self,
        setup: Setup,
        env: Any,
        spaces: tuple[Any, Any],
        count: int,
        render: Callable[[], Any] | None,
    ) -> None:
        """`spaces` are one env's own. `render` draws the first env, for the live page."""
        self.setup, settings, saved = setup, setup.settings, setup.saved
        self._game_weight = settings.reward.game_weight
        with blamed_on("environment"):
            description = describe_captioned(setup.environment, spaces[1])
        self.surveyor = Surveyor(setup.environment, env, spaces[0])
        description = replace(description, packages=tuple(self.surveyor.packages))
        self._first_action = description.first_action if description.action_count else None
        if saved is None:
            check_goals_fit(settings, description)
        elif saved.action_count != description.action_count:
            self._first_action = None  # what it learned of actions is of another env
            description = replace(description, action_count=saved.action_count)

        names = tuple(map(_identity, setup.captioners.values()))
        learned = saved.learned if saved else None
        folder = setup.out, name_of(env) if setup.out else ""
        request = Request(definitions(settings), settings, description, names, learned, *folder)
        self.link = Link(request)
        self._leave = weakref.finalize(self, _leave, self.link, os.getpid())
        access = LLMAccess(settings.goals, setup.templates, NoCache(), self.link, settings.llm, 0)
        fields = goal_fields(settings, Models(access, self.link), description)
        self.envs = _WatchedStates(setup.environment, description, count)
        self.envs.render = render
        catalogue = learned.catalogue if learned else None
        self.core = GoalCore(GoalSpec(**fields, catalogue=catalogue), self.envs)
        if saved:
            self.core.reward.rarity.freeze_at(saved.rarity.model_dump())

        self._recorder = Recorder(self.core, settings.threshold, settings.output.trace_every)
        self._watched = setup.out is not None
        if self._watched:
            self.core.observers += self._recorder.observers
        elif self.core.pays_for_goals:
            self.core.observers.append(self._recorder.silence)
        self._urgent_left = 0 if saved else URGENT_UPDATES
        self.core.always_reads_states = True
        self.core.on_news = self._await_verdicts
        self._lengths, self._returns = [0] * count, [0.0] * count
        self._steps, self._updated_at = 0, 0.0
        self._paid: list[float] = []
        self._ended: list[Episode] = []
        self._has_stepped = False
        self._learned_at_close: Learned | None = None
        self.update()  # to start from what the program's other wrappers have learned

    def start(self, indices: Sequence[int], states: Sequence[State]) -> None:
        """Begins an episode in each of these envs."""
        self.core.start_episodes(indices)
        for index, state in zip(indices, states, strict=True):
            self.envs.states[index] = state
            self._lengths[index], self._returns[index] = 0, 0.0

    def suggest(self, indices: np.ndarray) -> list[EpisodeGoals]:
        """Returns the goals of these envs' latest states, waiting for the LLM if need be."""
        return self.core.await_goals(indices)

    def suggested_actions(self, episodes: Sequence[EpisodeGoals]) -> list[list[int]]:
        """Returns, for each episode, the env's own actions that could achieve a goal just now."""
        first, aims, actions_for = self._first_action, self.core.source.aims, self.core.actions_for
        if first is None:
            return [[] for _ in episodes]
        found = [[*actions_for(aims(each))] if each.active else [] for each in episodes]
        states = self.envs.states
        for episode, actions in zip(episodes, found, strict=True):
            mask = mask_of(states[episode.index]) if actions else None
            if mask is not None:
                actions[:] = [action for action in actions if mask[action]]
        return [[first + action for action in each] for each in found] if first else found

    def info(
        self, episode: EpisodeGoals, caption: str, payment: Payment, game_reward: float
    ) -> dict[str, Any]:
        """Returns `info["ellm"]`, for a transition and the episode's goals after it."""
        return {
            "caption": caption,
            "achieved": payment.achieved,
            "intrinsic": payment.reward,
            "game_reward": game_reward,
            "state_caption": episode.state,
            "goals": list(episode.active),
            "actions": self.suggested_actions([episode])[0],
        }

    def total(self, intrinsic: Any, game_reward: Any) -> Any:
        """Returns the reward that the learner gets, for one step or for arrays of them."""
        return intrinsic + self._game_weight * game_reward if self._game_weight else intrinsic

    def pay(
        self,
        episodes: list[EpisodeGoals],
        actions: Sequence[Any],
        states: Sequence[State],
        game_rewards: Sequence[float],
        ended: Sequence[bool],
    ) -> tuple[list[str], list[Payment]]:
        """Takes in a step of these episodes. Returns each transition's caption, and its payment."""
        if not self._has_stepped:
            if any("ellm" in state.info for state in states):
                raise InputError("this env is wrapped already; call ellm.wrap on it only once")
            self._has_stepped = True
        indices = [episode.index for episode in episodes]
        lengths, returns = self._lengths, self._returns
        if self.surveyor.is_busy and indices[:1] == [0]:
            before = self.envs.states[0]
            self.surveyor.see(before, actions[0], states[0], game_rewards[0], lengths[0])
        captions = self.envs.advance(indices, actions, states)
        for index, reward in zip(indices, game_rewards, strict=True):
            lengths[index] += 1
            returns[index] += reward
        payments = self.core.pay(episodes, self._numbered(actions), captions, ended)
        if any(captions):
            self._paid += [payment.reward for payment in payments if payment.reward]
        if any(ended):
            self._end(list(compress(indices, ended)))
        self._steps += len(episodes)
        if self._steps >= UPDATE_STEPS or (self._watched and self._page_is_stale()):
            self.update()
        return captions, payments

    def update(self, *, urgent: bool = False) -> None:
        """Tells the hub of the latest steps, and takes its coordinator's latest broadcast."""
        update = Update(self._steps, self._paid, self._ended, self._recorder.take(), urgent)
        self._steps, self._paid, self._ended = 0, [], []
        broadcast = self.link.update(update).broadcast
        if broadcast is not None and isinstance(self.core.source, AdaptiveGoals):
            self.core.source.receive(broadcast)
        if self._watched and self._page_is_stale():
            self._updated_at, self._recorder.snapshots.wanted = time.monotonic(), True

    def learned(self) -> Learned:
        """Returns what a saved reward needs. Until it is closed, that includes every verdict."""
        if self._learned_at_close is not None:
            return self._learned_at_close
        self.update(urgent=True)
        return self.link.learned(finish=True)

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "an env from ellm.wrap cannot be pickled or copied; wrap one in each process, or "
            "keep its reward with save()"
        )

    def close(self) -> None:
        if self._leave.alive:
            try:
                self.update()
                self._learned_at_close = self.link.learned(finish=False)
            finally:
                self._leave()

    def _page_is_stale(self) -> bool:
        return time.monotonic() > self._updated_at + UPDATE_SECONDS

    def _numbered(self, actions: Sequence[Any]) -> Sequence[int | None]:
        """Returns the actions as the core counts them: from 0, or None unless `Discrete`."""
        first = self._first_action
        if first is None:
            return [None] * len(actions)
        return [action - first for action in actions] if first else actions

    def _await_verdicts(self) -> None:
        if self._urgent_left:
            self._urgent_left -= 1
            self.update(urgent=True)

    def _end(self, indices: list[int]) -> None:
        self.core.end_episodes(indices)
        for index in indices:
            record = {"length": self._lengths[index], "reward": self._returns[index]}
            if self._watched:
                success = self.setup.environment.judge_success(self.envs.states[index])
                record |= {} if success is None else {"success": float(success)}
            self._ended.append(record)


class _WatchedStates(HeldStates):
    render: Callable[[], Any] | None = None

    def picture(self, index: int) -> np.ndarray:
        frame = self.render() if self.render else None
        return NO_PICTURE if frame is None else as_rgb(frame)


def _identity(captioner: Any) -> str:
    """Names a function alike in every process, and apart from others, also if it is a lambda."""
    code = getattr(captioner, "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else type(captioner).__qualname__


def _leave(link: Link, owner: int) -> None:
    """A forked process has a copy of each wrapper, which is not its own to close."""
    if os.getpid() == owner:
        link.close()
