"""`eval.every`: evaluates the agent during training, and keeps the weights that do best."""

import math
import shutil
from typing import Any

from actors.envs.settings import ENVIRONMENT
from actors.spec import RolloutSpec
from ellm.agent.agent import Agent
from ellm.config.settings import Settings
from ellm.monitoring.measures import headline
from ellm.store.run_folder import RunFolder
from ellm_common.errors import writing_to
from ellm_common.signals import undisturbed
from learner.checkpoint import Checkpoint, list_checkpoints, load_checkpoint, save_checkpoint
from learner.ray_actor import Learner
from learner.report import Report

FEW_ENVS = 8
"""With at most this many envs of the user's own, actors close them for an evaluation.

They may be all that the simulator allows at once, and little is lost by closing them.
"""


class Validator:
    """Evaluates during training, on its own worlds so the final evaluation stays unbiased."""

    def __init__(
        self, settings: Settings, folder: RunFolder, spec: RolloutSpec, steps: int
    ) -> None:
        self._settings, self._folder, self._spec = settings, folder, spec
        self._steps = steps
        self._best = -math.inf
        if settings.eval.every and list_checkpoints(folder.best):
            self._best = load_checkpoint(folder.best, files=[]).state["score"]

    def __call__(self, learner: Learner, report: Report) -> dict[str, Any]:
        """Evaluates if that is due, and returns the figures to add to the row of metrics."""
        every, steps = self._settings.eval.every, report.progress.steps
        if not every or steps == self._steps:
            return {}
        if steps // every == self._steps // every and steps < self._settings.steps:
            return {}
        weights = learner.weights()
        self._steps = steps
        own = self._settings.env.name not in ENVIRONMENT.built_in
        if own and self._settings.actors.envs <= FEW_ENVS:
            learner.close_envs()
        agent = Agent.in_run(self._settings, weights, self._spec)
        scores = agent.scores(agent.evaluate(series=(1,)))
        score = scores.get(headline(scores, self._settings.transfer.task).key, 0)
        if score > self._best:
            self._best = weights.state["score"] = score
            self._keep(steps, weights)
        return {f"eval_{key}": each for key, each in scores.items() if isinstance(each, float)}

    def _keep(self, steps: int, weights: Checkpoint) -> None:
        with undisturbed(), writing_to(self._folder.best):
            kept = save_checkpoint(self._folder.best, steps, weights)
            for path in list_checkpoints(self._folder.best):
                if path != kept:
                    shutil.rmtree(path)
