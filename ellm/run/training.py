"""A run, from its start or a checkpoint to its summary."""

import logging
import threading
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from actors.envs.description import EnvDescription
from actors.goals.choice import adaptive_strategy
from actors.goals.discover.options import idle_grades
from actors.goals.filter import GoalFilter
from actors.goals.methods import METHOD
from actors.spec import RolloutSpec
from ellm.agent.agent import Agent
from ellm.agent.compatibility import as_trained
from ellm.config.fields import value_of
from ellm.config.settings import Settings
from ellm.monitoring.logs import notices_on_stderr
from ellm.monitoring.monitor import Monitor
from ellm.monitoring.wandb_log import WandbLog, check_wandb
from ellm.monitoring.watcher import Watcher
from ellm.run.ending import advice, explained_end
from ellm.run.fit import check_fit
from ellm.run.memory import check_memory
from ellm.run.pinning import pin_checked
from ellm.run.recovery import starting_point
from ellm.run.services import rollout_services
from ellm.run.supervisor import Callback, Supervisor
from ellm.run.uploads import Uploader
from ellm.store.run_folder import Run, RunFolder
from ellm_common.errors import InputError, writing_to
from ellm_common.signals import Terminated, interruptible, last_resort, stop_requests
from learner.checkpoint import load_checkpoint, save_checkpoint
from learner.dqn.frozen import FrozenPolicy
from learner.plan import Plan
from learner.report import Progress

logger = logging.getLogger("ellm")

ABANDON_SECONDS = 10


def train(
    settings: Settings,
    folder: RunFolder,
    started: float,
    *,
    address: str | None,
    progress: bool,
    callback: Callback | None = None,
    pretrained: FrozenPolicy | None = None,
) -> Run:
    """Trains and evaluates a new run, or resumes the folder's. `started` is when the caller began.

    A new downstream run is given the `pretrained` agent, and keeps a copy.
    """
    with stop_requests(), ExitStack() as stack:
        stack.enter_context(last_resort(partial(_abandon, stack)))
        with interruptible():
            check_wandb(settings)
            settings = pin_checked(check_fit(settings, is_new=not folder.has_run))
            check_memory(settings, address)
            if progress:
                stack.enter_context(notices_on_stderr(unless_handled=True))
            checkpoint = None
            resuming = folder.has_run
            if resuming:
                stack.enter_context(folder.locked())
                checkpoint = starting_point(folder, settings)
            if checkpoint:
                settings = as_trained(settings, FrozenPolicy.from_checkpoint(checkpoint))
            services = stack.enter_context(rollout_services(settings, address))
            if resuming and not folder.finished:  # a finished one stays so until it takes a step
                folder.reopen(settings)
            if not resuming:
                stack.enter_context(folder.locked())
                _create(folder, settings, pretrained, services.spec.description)
            uploader = Uploader(folder, settings.cluster.patience_seconds)
            uploader.send()
            logger.info("Run folder: %s", folder.location)

            envs = services.spec.description
            if envs.deeds:
                _warn_of_idle_denials(settings, envs, envs.deeds)

            earlier = checkpoint.state["monitor"] if checkpoint else {}
            done = Progress(**checkpoint.state["progress"]) if checkpoint else Progress()
            watcher = stack.enter_context(Watcher(settings, folder, *services, earlier, done))
            wandb = stack.enter_context(WandbLog(settings, folder))
            plan = _plan(settings, folder, services.spec)
        started -= earlier.get("wall_seconds", 0)
        monitor = Monitor(settings, folder, watcher, wandb, started, progress)
        training = Supervisor(settings, folder, plan, monitor, uploader, done.steps, callback)
        with explained_end(training), last_resort(lambda: logger.warning(advice(training))):
            training.run(checkpoint)
            watcher.announce("evaluating")
            with interruptible():
                summary = monitor.summary(_evaluate(settings, folder, services.spec))
            if METHOD.load(settings.method).learns and not summary["updates"]:
                logger.warning("Warning: the run ended before learner.learning_starts, untrained")
            with writing_to(folder.path):
                folder.write_json("summary.json", summary)
            wandb.conclude(summary)
            uploader.send()
            uploader.finish()
            if uploader.failure:
                raise uploader.failure
    return Run(folder.location, summary)


def _create(
    folder: RunFolder, settings: Settings, pretrained: FrozenPolicy | None, env: EnvDescription
) -> None:
    if pretrained:
        folder.check_empty()
        save_checkpoint(folder.pretrained, 0, pretrained.to_checkpoint())
    folder.create(settings, env.packages)


def _evaluate(settings: Settings, folder: RunFolder, spec: RolloutSpec) -> dict[str, Any]:
    logger.info("Evaluating on %s unseen worlds", settings.eval.episodes or "up to 100")
    final = load_checkpoint(folder.checkpoints, files=["learner"])
    if not spec.description.deeds:
        _warn_of_idle_denials(settings, spec.description, _texts_met(settings, final.state))
    grades = settings.pays_for_goals and value_of(settings, "goals.grades")
    idle = grades and idle_grades(grades, _texts_met(settings, final.state))
    if idle:
        logger.warning("Warning: %s", idle)
    agent = Agent.in_run(settings, final, spec)
    return agent.scores(agent.evaluate())


def _texts_met(settings: Settings, state: dict[str, Any]) -> list[str]:
    """Returns the goals and the captions that a checkpoint's state knows of."""
    strategy = adaptive_strategy(settings.goals)
    if not (strategy and "catalogue" in state):
        return state["texts"]
    rows = strategy.coordinator.describe(state["catalogue"])["captions"]
    return [*state["texts"], *(row["caption"] for row in rows)]


def _abandon(stack: ExitStack) -> None:
    """Ends the run's page, services and lock from another thread, as the process is to end."""
    logger.warning("Stopped on request, in code that cannot be interrupted")
    closer = threading.Thread(target=stack.__exit__, args=[Terminated, Terminated(), None])
    closer.start()
    closer.join(ABANDON_SECONDS)


def _warn_of_idle_denials(settings: Settings, envs: EnvDescription, goals: Collection[str]) -> None:
    if settings.pays_for_goals and settings.goals.deny:
        denials = settings.goals.model_copy(update={"filter": None})
        for entry in GoalFilter(denials, envs.aliases).idle_entries(goals):
            logger.warning("Warning: %r in goals.deny matches no known goal or deed", entry)


def _plan(settings: Settings, folder: RunFolder, spec: RolloutSpec) -> Plan:
    mode, pretrained = settings.transfer.mode, None
    if mode not in (None, "scratch"):
        try:
            pretrained = FrozenPolicy.from_checkpoint(load_checkpoint(folder.pretrained))
        except InputError as error:
            raise InputError(f"the run's copy of its pretrained agent is lost: {error}") from None
        spec = replace(
            spec, env_statistics=pretrained.env_statistics, catalogue=pretrained.catalogue
        )
    return Plan(
        rollout=replace(spec, guide=pretrained) if mode == "guided" else spec,
        learner=settings.learner,
        steps=settings.steps,
        seed=settings.seed,
        patience=settings.cluster.patience_seconds,
        bonus=settings.active_bonus,
        initial=None if mode == "guided" else pretrained,
    )
