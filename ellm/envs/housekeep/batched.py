"""Housekeep as the goal loop sees it: a simulator and its captioner."""

from collections.abc import Mapping, Sequence

import numpy as np

from actors.envs.batched import BatchedEnv, Transitions
from actors.envs.episodes import Episode
from ellm.envs.housekeep.captions import Captioner, goals_of, holding
from ellm.envs.housekeep.flat import NOTHING, Flat
from ellm.envs.housekeep.observation import HIDDEN_SYMBOLS
from ellm.envs.housekeep.simulator import Simulator
from ellm.envs.housekeep.state import ACTIONS, GRAB
from ellm_common.errors import UserCodeError


class BatchedHousekeep(BatchedEnv):
    action_count = len(ACTIONS)

    def __init__(self, flat: Flat, count: int, *, pixels: bool, pays: bool) -> None:
        """If `pays`, the reward is 1 for putting an object in its place, and -1 for removing it."""
        self.count = count
        self.simulator = Simulator(flat, count, pixels=pixels)
        self.observation_space = self.simulator.observation_space
        self.hidden_symbols = () if pixels else HIDDEN_SYMBOLS
        self._flat = flat
        self._pays = pays
        self._tidy_at_first = self._tidied(np.arange(1))[0]
        self._captioner = Captioner(flat)
        self.deeds = self._captioner.deeds
        self.caption_actions = [GRAB] * len(self.deeds)
        self.covering_captions = [holding(thing, flat.receptacles) for thing in flat.objects]

    @property
    def achieved_together(self) -> Mapping[str, Sequence[str]]:
        """Maps each placement to all of its object's goals, since one paid placement ends them."""
        goals = (goals_of(thing, self._flat.receptacles) for thing in self._flat.objects)
        return {placing: own for own in goals for placing in own[1:]}

    def reset(self, indices: np.ndarray, seeds: np.ndarray) -> None:
        self.simulator.reset(indices)

    def step(self, indices: np.ndarray, actions: np.ndarray) -> Transitions:
        before = self._tidied(indices) if self._pays else None
        tidy, out_of_time = self.simulator.step(indices, actions)
        captions = self._captioner.transitions(self.simulator.worlds[indices])
        if before is None:  # a terminal state would let the annotations into the learner's target
            return Transitions(captions, np.zeros_like(tidy), tidy | out_of_time)
        return Transitions(captions, tidy, out_of_time, self._tidied(indices) - before)

    def observe(self, indices: np.ndarray) -> np.ndarray:
        return self.simulator.observe(indices)

    def point_out(self, indices: np.ndarray, observations: np.ndarray, wanted: np.ndarray) -> None:
        self.simulator.point_out(indices, observations, wanted)

    def captions_for_llm(self, indices: np.ndarray) -> list[str]:
        return self._captioner.states(self.simulator.worlds[indices])

    def oracle(self, indices: np.ndarray) -> np.ndarray:
        flat, worlds = self._flat, self.simulator.worlds[indices]
        objects, held = np.arange(len(flat.objects)), worlds["held"][:, None]
        astray = (worlds["visible"][:, objects] > 0) & ~self.simulator.in_place(indices)
        belongs = flat.belongs @ (flat.layout.names[:, None] == np.arange(len(flat.receptacles)))
        seen = self._captioner.seen_receptacles(worlds)
        picks, places = astray & (held == NOTHING), (held == objects)[..., None] & seen[:, None]
        goals = np.concatenate([picks[..., None], places & belongs], axis=2)
        return goals.reshape(len(indices), len(self.deeds))

    def verdicts(self, indices: np.ndarray) -> np.ndarray:
        raise UserCodeError("Housekeep's goals are judged by `ellm housekeep accuracy`")

    def picture(self, index: int) -> np.ndarray:
        return self.simulator.render(np.array([index]))[0]

    def episodes(self, indices: np.ndarray) -> list[Episode]:
        lengths, shares = self.simulator.worlds["length"][indices], self.simulator.in_place(indices)
        return [
            {
                "length": int(length),
                "reward": float(each.sum() - self._tidy_at_first),
                "success": float(each.mean()),
            }
            for length, each in zip(lengths, shares, strict=True)
        ]

    def _tidied(self, indices: np.ndarray) -> np.ndarray:
        return self.simulator.in_place(indices).sum(1).astype(float)
