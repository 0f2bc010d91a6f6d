"""A pretraining run, from its start or a checkpoint to its summary."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

import torch

from ellm.errors import InputError, RunError
from ellm.evaluation import evaluate_policy
from ellm.monitor import Monitor
from ellm.run_folder import Run, RunFolder
from ellm.services import explained_failures, pin_models, rollout_services
from ellm.settings import Settings
from ellm.signals import stop_requests
from learner.algorithm import start_trainer
from learner.checkpoint import Checkpoint, CheckpointError, load_checkpoint, save_checkpoint
from learner.trainer import Plan, Trainer

logger = logging.getLogger("ellm")


def train(
    settings: Settings, folder: RunFolder, started: float, *, resuming: bool, progress: bool
) -> Run:
    """`started` is the `time.monotonic()` at which the caller began."""
    settings = pin_models(settings)
    with ExitStack() as stack:
        checkpoint = None
        if resuming:
            stack.enter_context(folder.locked())
            checkpoint = _starting_point(folder, settings)
        spec = stack.enter_context(rollout_services(settings))
        if not resuming:
            folder.create(settings)
            stack.enter_context(folder.locked())
        logger.info("Run folder: %s", folder.path)
        stack.enter_context(_torch_threads(1))
        plan = Plan(spec, settings.learner, settings.steps, settings.seed)
        trainer, advance = stack.enter_context(start_trainer(plan, serial=settings.serial))
        if checkpoint:
            trainer.restore(checkpoint)
        if resuming:
            folder.set_steps(settings.steps)

        carried = checkpoint.state["monitor"] if checkpoint else None
        del checkpoint
        monitor = Monitor(folder, trainer, settings.output.log_every, started, carried, progress)
        with closing(monitor):
            _learn(trainer, advance, monitor, folder, settings.output.checkpoint_seconds)
        logger.info("Evaluating on %d unseen worlds", settings.eval.episodes)
        results = evaluate_policy(spec, trainer.snapshot(), settings)
        summary = monitor.totals() | results
        folder.write_json("summary.json", summary)
    return Run(folder.path, summary)


def _learn(
    trainer: Trainer,
    advance: Callable[[], object],
    monitor: Monitor,
    folder: RunFolder,
    checkpoint_seconds: float,
) -> None:
    def save() -> None:
        monitor.update()
        checkpoint = trainer.snapshot()
        checkpoint.state["monitor"] = monitor.state()
        save_checkpoint(folder.checkpoints, trainer.progress.steps, checkpoint)

    due = time.monotonic() + checkpoint_seconds
    with stop_requests() as stop:
        while not trainer.done:
            try:
                if stop.is_set():
                    raise RunError("stopped on request")
                with explained_failures():
                    advance()
                    monitor.update()
            except RunError as error:
                save()
                saved = f"step {trainer.progress.steps:,} is saved"
                raise RunError(
                    f"{error}\n{saved}; go on with: ellm resume {folder.path}"
                ) from error
            if trainer.done or time.monotonic() > due:
                save()
                due = time.monotonic() + checkpoint_seconds


def _starting_point(folder: RunFolder, settings: Settings) -> Checkpoint | None:
    if not any(folder.checkpoints.glob("step-*")):
        logger.warning("The run ended before its first checkpoint, so it starts again")
        return None
    try:
        checkpoint = load_checkpoint(folder.checkpoints)
    except CheckpointError as error:
        raise InputError(str(error)) from None
    if (done := checkpoint.state["progress"]["steps"]) > settings.steps:
        raise InputError(f"steps is the new total, and the run has taken {done:,} already")
    logger.info("Resuming from step %s", f"{done:,}")
    return checkpoint


@contextmanager
def _torch_threads(count: int) -> Iterator[None]:
    """The network is too small to gain from more threads, and the actors need the other cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
