"""What every kind of wrapper can do besides stepping: score stored transitions, and save."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, Tuple
from gymnasium.vector.utils import batch_space, iterate

from actors.envs.adapter import checked_caption
from actors.envs.states import State, split_infos
from actors.goals.adaptive import AdaptiveGoals
from actors.goals.episode import EpisodeGoals
from actors.goals.sources import AllDeeds
from ellm.store.outputs import Name
from ellm.wrapper.goal_inputs import GoalInputs
from ellm.wrapper.rewards import Rewards
from ellm.wrapper.saved import RarityShares, SavedReward
from ellm.wrapper.sentence import importable_name
from ellm.wrapper.setup import SAVED_SECTIONS, Setup
from ellm_common.errors import InputError

Infos = Sequence[Mapping[str, Any]] | Mapping[str, Any]
"""An `info` for each transition, or a `VectorEnv`'s dict of columns."""


class RewardWrapper:
    """The methods of whatever `ellm.wrap` returns."""

    def _start_rewards(
        self,
        setup: Setup,
        env: Any,
        spaces: tuple[Any, Any],
        count: int,
        render: Any,
        *,
        show_goals: bool,
    ) -> None:
        """`spaces` are one env's own observations and actions."""
        self._own_observations, self._own_actions = spaces
        self._discrete = isinstance(self._own_actions, Discrete)
        self._rewards = Rewards(setup, env, spaces, count, render)
        self._goal_inputs: GoalInputs | None = None
        if show_goals:
            core, link = self._rewards.core, self._rewards.link
            self._goal_inputs = GoalInputs(core, link, self._own_observations)

    def score(
        self,
        observations: Any,
        actions: Any,
        next_observations: Any,
        *,
        infos: Infos | None = None,
        next_infos: Infos | None = None,
        dones: Sequence[bool] | None = None,
    ) -> np.ndarray:
        """Returns the intrinsic reward of stored transitions, by what the LLM has said by now.

        Args:
            observations: The states before, as a list or as a batch, with or without their goals.
            actions: The action of each transition.
            next_observations: The states after.
            infos: The `info` of each state before, as a list or a batch, if the captioners read it.
            next_infos: The same for the states after.
            dones: Whether each transition ended an episode. With these, the transitions are
                played in order, and a goal pays less when it is repeated. Without them, each is
                paid as if it were the first of an episode.
        """
        count, environment = len(actions), self._rewards.setup.environment
        before = self._stored_states(observations, infos, count)
        after = self._stored_states(next_observations, next_infos, count)
        taken = [int(np.asarray(e).item()) for e in actions] if self._discrete else list(actions)
        events = map(environment.caption_transition, before, taken, after)
        captions = [checked_caption(each, "caption_transition") for each in events]
        states = [checked_caption(environment.caption_state(e), "caption_state") for e in before]
        afters = [checked_caption(environment.caption_state(e), "caption_state") for e in after]
        return self._score(captions, states, dones, afters)

    def score_captions(
        self,
        captions: Sequence[str],
        state_captions: Sequence[str] | None = None,
        *,
        dones: Sequence[bool] | None = None,
    ) -> np.ndarray:
        """Does as `score`, for transitions of which only the captions were kept.

        Args:
            captions: Each transition's caption.
            state_captions: The caption of the state before each. Discovered goals can do
                without, and then grade each event whatever its state.
            dones: As for `score`.
        """
        return self._score(captions, state_captions, dones)

    def _score(
        self,
        captions: Sequence[str],
        state_captions: Sequence[str] | None,
        dones: Sequence[bool] | None,
        afters: Sequence[str] = (),
    ) -> np.ndarray:
        """Without `afters`, a transition leads to the next one's state, unless it is the last."""
        core, source = self._rewards.core, self._rewards.core.source
        adaptive = isinstance(source, AdaptiveGoals)
        if not (source.reads_states or type(source) is AllDeeds):
            raise InputError("this method's goals do not come from captions, so it cannot score")
        if state_captions is None and source.reads_states and not adaptive:
            raise InputError("these goals depend on the state, so give the state_captions too")
        for name, texts in {"captions": captions, "state_captions": state_captions}.items():
            listed = () if texts is None else texts
            if isinstance(listed, str) or not all(isinstance(each, str) for each in listed):
                raise InputError(f"{name} must be a list of texts, not {texts!r:.80}")
        states = [""] * len(captions) if state_captions is None else list(state_captions)
        ends = [True] * len(captions) if dones is None else np.ravel(dones).tolist()
        if not len(captions) == len(states) == len(ends):
            raise InputError(f"{len(captions)} captions need as many state_captions and dones")

        rows = [row for row, caption in enumerate(captions) if caption]
        goals = core.goals_of([states[row] for row in rows])
        cases = {row: EpisodeGoals(-1, states[row], e) for row, e in zip(rows, goals, strict=True)}
        for row, case in cases.items():
            if isinstance(source, AdaptiveGoals) and source.is_new(captions[row]):
                source.note(case, None, captions[row])
        if isinstance(source, AdaptiveGoals) and source.has_news:
            self._rewards.update(urgent=True)
        core.prepare(list(cases.values()), [captions[row] for row in rows])

        rewards, episode = np.zeros(len(captions)), EpisodeGoals(-1)
        for row, ended in enumerate(ends):
            if isinstance(source, AdaptiveGoals):
                source.enter(episode, states[row])
            episode.state = states[row]
            if row in cases:
                episode.suggested = cases[row].suggested
                after = None if ended or row + 1 == len(ends) else states[row + 1]
                after = afters[row] if afters else after
                rewards[row] = core.price(episode, captions[row], after).reward
            if ended:
                episode = EpisodeGoals(-1)
        return rewards

    def save(self, path: Name, *, force: bool = False) -> None:
        """Writes the reward to a JSON file, from which `ellm.wrap(env, saved=path)` loads it.

        Args:
            path: The file. An earlier saved reward of that name is replaced.
            force: Whether to replace another kind of file too.
        """
        rewards, setup = self._rewards, self._rewards.setup
        settings = setup.settings.public()
        settings["goals"]["templates"] = None  # the prompts themselves are kept
        settings["env"]["survey"] = rewards.surveyor.result()
        saved = SavedReward(
            settings={section: settings[section] for section in SAVED_SECTIONS},
            model=setup.saved.model if setup.saved else setup.settings.llm.model,
            prompts={name: template.text for name, template in setup.templates.items()},
            captioners={name: importable_name(each) for name, each in setup.captioners.items()},
            action_count=rewards.envs.action_count,
            rarity=RarityShares(**rewards.core.reward.rarity.export()),
            learned=rewards.learned(),
        )
        saved.write(path, force=force)

    def _stored_states(self, observations: Any, infos: Infos | None, count: int) -> list[State]:
        space, is_tuple = self._own_observations, isinstance(self._own_observations, Tuple)
        if isinstance(infos, Mapping):
            infos = split_infos(dict(infos), count)
        if isinstance(observations, Mapping):  # a batch, with a column for each key
            observations = self._without_goals(observations)
        try:
            if isinstance(observations, Mapping) or (type(observations) is tuple and is_tuple):
                observations = iterate(batch_space(space, count), observations)
            own = [self._without_goals(each) for each in observations]
            if space.shape is not None:  # a replay may store a number as `[1]`
                own = [np.reshape(each, space.shape)[()] for each in own]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"score needs a list or a batch of {space!s:.200}: {error}") from None
        if len(own) != count or (infos is not None and len(infos) != count):
            raise InputError(f"{count} actions need as many observations and infos")
        return [State(each, dict(infos[row]) if infos else {}) for row, each in enumerate(own)]

    def _without_goals(self, observation: Any) -> Any:
        return self._goal_inputs.without(observation) if self._goal_inputs else observation
