"""Random play: for checks, benchmarks, warming the cache, and the random baseline of a report."""

from collections.abc import Callable, Iterator

import numpy as np

from actors.envs.batched import BatchedEnv, Transitions, world_seeds
from actors.envs.masks import check_some_allowed, random_actions


def random_play(
    envs: BatchedEnv,
    look: Callable[[np.ndarray], object] = len,
    *,
    seed: int = 0,
    restart: bool = True,
) -> Iterator[Transitions]:
    """Yields each step of random play, after calling `look` with the environments that take it.

    Without `restart`, it ends when each environment has played one episode.
    """
    rng = np.random.default_rng(seed)
    playing = np.arange(envs.count)
    envs.reset(playing, world_seeds(rng, envs.count))
    while len(playing):
        acting = envs.available(playing)
        look(acting)
        masks = envs.action_masks(acting)
        check_some_allowed(masks)
        step = envs.step(acting, random_actions(rng, envs.action_count, len(acting), masks))
        yield step
        ended = acting[step.terminated | step.truncated]
        if len(ended) and restart:
            envs.reset(ended, world_seeds(rng, len(ended)))
        elif len(ended):
            playing = np.setdiff1d(playing, ended)
