"""ELLM itself, for a batch of environments. It holds no policy, no learner and no Ray."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import compress

import numpy as np

from actors.envs.batched import EnvView, one_each
from actors.goals.adaptive import AdaptiveGoals
from actors.goals.choice import flag_actions, source_class, stored_broadcast
from actors.goals.episode import NOTHING, EpisodeGoals, Observer, Payment
from actors.goals.filter import GoalFilter
from actors.goals.methods import METHOD, Method, Step
from actors.goals.rewards import GoalReward
from actors.goals.spec import GoalSpec
from llm_service.client import MEMO_LIMIT, WAIT_SECONDS
from llm_service.queries import Goals
from llm_service.settings import GoalSettings
from reward_service.similarity import NearestGoals


class GoalCore:
    """Suggests goals for states, and pays for transitions. It never steps an environment.

    A step is `suggest`, `before_step`, the environments' own step, and `pay`.
    """

    def __init__(self, spec: GoalSpec, envs: EnvView) -> None:
        self.envs = envs
        self.episodes = [EpisodeGoals(index) for index in range(envs.count)]
        self.observers: list[Observer] = []
        self.on_news: Callable[[], None] | None = None
        """A callback for when an adaptive source `has_news`, called before captions are paid."""
        self.always_reads_states = False
        """Whether each state is captioned, even if the goals do not depend on that."""
        self._spec = spec
        self._method = None if spec.task else METHOD.create(spec.method, spec.method_options, envs)
        self.pays_for_goals = bool(self._method and self._method.goals)
        self.source = source_class(spec)(envs, spec, self._method and self._method.options)
        self.flag_actions = flag_actions(spec.goals, spec.description)
        """The action behind each of the flags that describe a goal to a policy."""
        self._adaptive = self.source if isinstance(self.source, AdaptiveGoals) else None
        if spec.catalogue and self._adaptive:
            self._adaptive.receive(stored_broadcast(spec))

        filtered = spec.llm or self.pays_for_goals
        self._wanted = GoalFilter(spec.goals if filtered else GoalSettings(), envs.aliases)
        self._filters = bool(self._wanted)
        once = spec.goals.novelty_filter and METHOD.load(spec.method).novelty_filter
        self.reward = GoalReward(
            spec.reward, spec.threshold, envs.achieved_together, novelty_filter=once
        )
        synonyms = envs.aliases if spec.merges_aliases else {}
        self._nearest = NearestGoals(spec.similarity, synonyms) if spec.similarity else None
        self._goal_flags: dict[str, np.ndarray] = {}
        self.actions_for = lru_cache(maxsize=MEMO_LIMIT)(self._actions_for)

    def suggest(self, indices: np.ndarray) -> list[EpisodeGoals]:
        """Updates these environments' goals, and returns those that need not wait for the LLM."""
        source, filters, adaptive = self.source, self._filters, self._adaptive
        reads = source.reads_states or filters or self.always_reads_states
        states = self.envs.captions_for_llm(indices) if reads else [""] * len(indices)
        ready = []
        found = source.suggest(indices, states)
        for index, state, goals in zip(indices.tolist(), states, found, strict=True):
            if goals is None:
                continue
            if filters:
                goals = self._wanted.allowed(goals, state)
            episode = self.episodes[index]
            if adaptive:
                adaptive.enter(episode, state)
            episode.state = state
            if episode.stale or goals != episode.suggested:
                episode.suggested, episode.stale = goals, False
                reward = self.reward
                left = adaptive.left(episode, reward) if adaptive else reward.left(episode, goals)
                episode.active = left
            ready.append(episode)
        return ready

    def await_goals(self, indices: np.ndarray) -> list[EpisodeGoals]:
        """Updates these environments' goals, and waits until all of them have some answer."""
        ready = self.suggest(indices)
        while len(ready) < len(indices):
            self.source.wait(WAIT_SECONDS)
            ready = self.suggest(indices)
        return ready

    def goals_of(self, states: Sequence[str]) -> list[Goals]:
        """Returns the goals for any state captions, whether or not an environment is in them."""
        nobody = -1 - np.arange(len(states))
        found = self.source.suggest(nobody, states)
        while None in found:
            self.source.wait(WAIT_SECONDS)
            found = self.source.suggest(nobody, states)
        pairs = zip(found, states, strict=True)
        return [self._wanted.allowed(goals, state) for goals, state in pairs]

    def before_step(self, episodes: list[EpisodeGoals]) -> None:
        """Shows the observers the environments that are about to step."""
        for observer in self.observers:
            observer.before_step(episodes)

    def pay(
        self,
        episodes: list[EpisodeGoals],
        actions: Sequence[int | None],
        captions: list[str],
        ended: Sequence[bool],
    ) -> list[Payment]:
        """Pays for each transition's caption, by the goals as they stood before the step."""
        payments = [NOTHING] * len(episodes)
        if self.pays_for_goals and any(captions):
            rows = list(compress(range(len(captions)), captions))
            for row in rows:
                self.source.note(episodes[row], actions[row], captions[row])
            self.prepare([episodes[row] for row in rows], [captions[row] for row in rows])
            afters = self._states_after(episodes, rows)
            for row in rows:
                payments[row] = self.price(episodes[row], captions[row], afters.get(row))
        if self._method and type(self._method).reward is not Method.reward:
            payments = self._repaid(self._method, episodes, actions, captions, payments, ended)
        for observer in self.observers:
            observer.after_step(episodes, captions, payments)
        return payments

    def prepare(self, episodes: list[EpisodeGoals], captions: list[str]) -> None:
        """Fetches, in one call, what `price` will need from the services for these captions."""
        if self._adaptive:
            if self._adaptive.has_news and self.on_news:
                self.on_news()
        elif self._nearest and len(episodes) > 1:
            goals = (episode.suggested for episode in episodes)
            self._nearest.prepare(zip(captions, goals, strict=True))

    def price(self, episode: EpisodeGoals, caption: str, after: str | None = None) -> Payment:
        """Returns what a caption is paid, less any penalty, and marks the goal it achieves."""
        own = self._adaptive and self._adaptive.price(episode, caption, after, self._weight)
        if own:
            return own
        penalty = self._spec.reward.penalty
        # A denied deed must not be paid for under a goal in other words.
        if self._filters and self._wanted.denies(caption):
            return Payment(0 - penalty)
        if not self._nearest:
            return NOTHING
        payment = self.reward.pay(episode, caption, episode.suggested, self._nearest)
        if penalty and self._nearest(caption, episode.suggested).score <= self._spec.threshold:
            return payment._replace(reward=payment.reward - penalty)
        return payment

    def end_episodes(self, indices: Iterable[int]) -> None:
        """Counts these environments' episodes, which have run their course, towards rarity."""
        for index in indices:
            self.reward.rarity.add(self.episodes[index].times)

    def start_episodes(self, indices: Iterable[int]) -> None:
        """Forgets what these environments have achieved."""
        for index in indices:
            self.episodes[index] = EpisodeGoals(index)

    def flags(self, goals: Sequence[str]) -> np.ndarray:
        """Returns, as `[goals, flag_actions]`, the flags that describe each goal to a policy."""
        known, width = self._goal_flags, len(self.flag_actions)
        if not width:
            return np.zeros((len(goals), 0), bool)
        if len(known) > MEMO_LIMIT:
            known.clear()
        new = [goal for goal in dict.fromkeys(goals) if goal not in known]
        if new:
            found = self.source.flags(new)
            padded = np.pad(found, [(0, 0), (0, width - found.shape[1])])
            known.update(zip(new, padded, strict=True))
        return np.array([known[goal] for goal in goals], bool).reshape(len(goals), width)

    def goal_commands(
        self, episodes: list[EpisodeGoals], commands: list[Sequence[str]]
    ) -> list[list[int]]:
        """Returns, for each episode of a text game, the places of its commands for a goal."""
        pairs = list(zip(episodes, commands, strict=True))
        if self._nearest and not self._adaptive:
            self._nearest.prepare((e, episode.active) for episode, each in pairs for e in each)
        return [
            [at for at, command in enumerate(each) if self._serves_goal(episode, command)]
            for episode, each in pairs
        ]

    def _weight(self, episode: EpisodeGoals, event: str) -> float:
        unwanted = self._filters and not self._wanted.allowed((event,), episode.state)
        return 0.0 if unwanted else self.reward.weight(episode, event)

    def _states_after(self, episodes: list[EpisodeGoals], rows: list[int]) -> dict[int, str]:
        """Captions the states that these rows have led to, if the source has a use for them."""
        if not self._adaptive:
            return {}
        states = self.envs.captions_for_llm(np.array([episodes[row].index for row in rows]))
        return dict(zip(rows, states, strict=True))

    def _serves_goal(self, episode: EpisodeGoals, command: str) -> bool:
        goals = self.source.goals_behind(command, episode.state)
        if goals is None:
            nearest = self._nearest if episode.active else None
            return bool(nearest and nearest(command, episode.active).score > self._spec.threshold)
        if episode.is_order:
            return any(goal in episode.active for goal in goals)
        if goals and self._filters:
            goals = self._wanted.allowed(goals, episode.state)
        return bool(goals and self.reward.left(episode, goals))

    def _actions_for(self, goals: Goals) -> tuple[int, ...]:
        """Returns the actions that could achieve one of the goals, counted from 0."""
        flagged = compress(self.flag_actions, np.any(self.flags(goals), axis=0))
        return tuple(sorted({action for action in flagged if action is not None}))

    @staticmethod
    def _repaid(
        method: Method,
        episodes: list[EpisodeGoals],
        actions: Sequence[int | None],
        captions: list[str],
        payments: list[Payment],
        ended: Sequence[bool],
    ) -> list[Payment]:
        """Replaces the payments' rewards with those of a method that overrides `reward`."""
        indices = np.array([each.index for each in episodes], int)
        paid = np.array([each.reward for each in payments], np.float32)
        step = Step(indices, np.array(actions), captions, paid, np.array(ended, bool))
        rewards = one_each(method.reward(step), indices, "reward").tolist()
        return [Payment(new, *each[1:4]) for each, new in zip(payments, rewards, strict=True)]
