"""The one place in a program where its wrappers' models run."""

import itertools
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import numpy as np

from ellm.config.loading import flat_settings, merge_settings
from ellm.config.settings import Settings
from ellm.monitoring.logs import notices_on_stderr
from ellm.run.models import Models, llm_access
from ellm.run.pinning import pin_checked
from ellm.wrapper.ending import program_failure
from ellm.wrapper.messages import Request
from ellm.wrapper.shared_reward import SharedReward
from ellm_common.secrets import name_hosts
from reward_service.similarity import Similarity

StartModels = Callable[[Settings], AbstractContextManager[Models]]


class Hub:
    """Keeps a reward for as long as a wrapper has it, and models for as long as a reward has."""

    def __init__(self, start_models: StartModels) -> None:
        self._start_models = start_models
        self._models: dict[tuple[Any, ...], tuple[Models, ExitStack]] = {}
        self._users: Counter[tuple[Any, ...]] = Counter()
        self._by_key: dict[str, SharedReward] = {}
        self._by_member: dict[int, SharedReward] = {}
        self._numbers = itertools.count()
        self._lock = threading.RLock()

    def call(self, name: str, member: int | None, *arguments: Any) -> Any:
        """Calls `join`, `leave`, or another method of a member's `SharedReward`."""
        if member is None:
            return self.join(*arguments)
        if name == "leave":
            return self.leave(member, *arguments)
        return getattr(self._by_member[member], name)(*arguments)

    def join(self, request: Request) -> int:
        """Returns the number by which a new wrapper is known."""
        with self._lock:
            key = request.key
            if key not in self._by_key:
                self._by_key[key] = self._create(request)
            member = next(self._numbers)
            self._by_member[member] = self._by_key[key]
            self._by_key[key].members.add(member)
            return member

    def leave(self, member: int, failure: BaseException | None) -> None:
        with self._lock:
            reward = self._by_member.pop(member, None)
            if reward is None:  # the hub has closed first, as the program ends
                return
            reward.members.remove(member)
            reward.failure = reward.failure or failure
            if not reward.members:
                self._by_key = {key: e for key, e in self._by_key.items() if e is not reward}
                reward.close()

    def close(self) -> None:
        for member in list(self._by_member):
            self.leave(member, program_failure())

    def _create(self, request: Request) -> SharedReward:
        with ExitStack() as stack:
            stack.enter_context(notices_on_stderr(unless_handled=True))
            if request.learned is None:
                name_hosts(flat_settings(request.settings))  # this may be another machine
                settings = pin_checked(request.settings)
                models = stack.enter_context(self._shared_models(settings))
            else:
                settings = request.settings
                models = stack.enter_context(self._shared_models(_without_llm(settings)))
            reward = SharedReward(request, settings, models)
            stack.push(reward.resources)
            reward.resources = stack.pop_all()
            return reward

    @contextmanager
    def _shared_models(self, settings: Settings) -> Iterator[Models]:
        """Gives the one LLM of these settings, asked with their prompts, and the reward model."""
        reward, needs = settings.reward, (settings.needs_llm, settings.embeds_text)
        scorer = reward.encoder, reward.revision, reward.matcher, reward.options, reward.gpus
        key = needs, settings.llm, settings.cache, scorer
        if key not in self._models:
            stack = ExitStack()
            models = stack.enter_context(self._start_models(settings))
            similarity = models.similarity and _OneAtATime(models.similarity)
            self._models[key] = models._replace(similarity=similarity), stack
        models = self._models[key][0]
        self._users[key] += 1
        try:
            access = models.llm and llm_access(settings, models.llm.cache, models.llm.llm)
            yield models._replace(llm=access)
        finally:
            self._users[key] -= 1
            if not self._users[key]:
                self._models.pop(key)[1].close()


class _OneAtATime:
    """Lets several threads use a reward model."""

    def __init__(self, similarity: Similarity) -> None:
        self._similarity, self._lock = similarity, threading.Lock()

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        with self._lock:
            return self._similarity.embed(texts)

    def scores(self, captions: Sequence[str], goals: Sequence[str]) -> np.ndarray:
        with self._lock:
            return self._similarity.scores(captions, goals)

    def stats(self) -> Any:
        return self._similarity.stats()  # type: ignore[attr-defined]


def _without_llm(settings: Settings) -> Settings:
    """Returns settings that start a saved reward's matcher alone."""
    changes: dict[str, Any] = {"method": "everything"}
    if settings.reward.matcher == "judge":
        changes["reward.matcher"] = "cosine"
    return merge_settings(settings, overrides=changes)
