"""A pretraining run from start to summary."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import torch

from ellm.evaluation import evaluate_policy
from ellm.monitor import Monitor
from ellm.run_folder import Run, RunFolder
from ellm.services import pin_models, rollout_services
from ellm.settings import Settings
from learner.algorithm import start_trainer
from learner.checkpoint import save_checkpoint
from learner.trainer import Plan

logger = logging.getLogger("ellm")


def train(settings: Settings, folder: RunFolder, started: float, *, progress: bool) -> Run:
    settings = pin_models(settings)
    with ExitStack() as stack:
        spec = stack.enter_context(rollout_services(settings))
        folder.create(settings)
        logger.info("Run folder: %s", folder.path)
        stack.enter_context(_torch_threads(1))
        plan = Plan(spec, settings.learner, settings.steps, settings.seed)
        trainer, advance = stack.enter_context(start_trainer(plan, serial=settings.serial))

        monitor = Monitor(folder, trainer, settings.output.log_every, started, show=progress)
        with closing(monitor):
            saved = time.monotonic()
            while not trainer.done:
                advance()
                monitor.update()
                if trainer.done or time.monotonic() - saved > settings.output.checkpoint_seconds:
                    save_checkpoint(folder.checkpoints, trainer.progress.steps, trainer.snapshot())
                    saved = time.monotonic()
        logger.info("Evaluating on %d unseen worlds", settings.eval.episodes)
        results = evaluate_policy(spec, trainer.snapshot(), settings)
        summary = monitor.totals() | results
        folder.write_json("summary.json", summary)
    return Run(folder.path, summary)


@contextmanager
def _torch_threads(count: int) -> Iterator[None]:
    """The network is too small to gain from more threads, and the actors need the other cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
