"""A run, from its start or a checkpoint to its summary."""

import logging
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace

from actors.envs.batched import BatchedEnv
from actors.envs.registry import describe_envs
from actors.goals.filter import GoalFilter
from actors.rollout import RolloutSpec
from ellm.agent.agent import Agent
from ellm.cluster.failures import explained_failures
from ellm.config.parts import own_parts
from ellm.config.settings import Settings
from ellm.monitoring.logs import notices_on_stderr
from ellm.monitoring.monitor import Monitor
from ellm.monitoring.wandb_log import WandbLog, check_wandb
from ellm.monitoring.watcher import Watcher
from ellm.run.memory import check_memory
from ellm.run.pinning import pin_models
from ellm.run.services import rollout_services
from ellm.run.signals import stop_requests
from ellm.run.supervisor import Callback, Supervisor, starting_point
from ellm.store.run_folder import Run, RunFolder
from ellm_common.errors import InputError, RunError
from learner.checkpoint import load_checkpoint, save_checkpoint
from learner.dqn.frozen import FrozenPolicy
from learner.plan import Plan
from learner.report import Progress

logger = logging.getLogger("ellm")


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
    """Resumes the folder's run, if it has one. `started` is when the caller began.

    A new downstream run is given the `pretrained` agent, and keeps a copy.
    """
    check_wandb(settings)
    settings, resuming = pin_models(settings), folder.has_run
    check_memory(settings)
    with ExitStack() as stack:
        if progress:
            stack.enter_context(notices_on_stderr(unless_handled=True))
        checkpoint = None
        if resuming:
            stack.enter_context(folder.locked())
            checkpoint = starting_point(folder, settings)
        services = stack.enter_context(rollout_services(settings, address))
        stack.enter_context(stop_requests(at_once=True))
        if resuming and not folder.finished:  # a finished one stays so until it takes a step
            folder.reopen(settings.steps)
        if not resuming:
            stack.enter_context(folder.locked())
            if pretrained:
                folder.check_empty()
                save_checkpoint(folder.pretrained, 0, pretrained.to_checkpoint())
            folder.create(settings)
        folder.publish()
        logger.info("Run folder: %s", folder.location)

        if listed := (envs := describe_envs(settings.env)).deeds:
            _warn_of_idle_denials(settings, envs, listed)

        earlier = checkpoint.state["monitor"] if checkpoint else {}
        done = Progress(**checkpoint.state["progress"]) if checkpoint else Progress()
        watcher = stack.enter_context(Watcher(settings, folder, *services, earlier, done))
        wandb = stack.enter_context(WandbLog(settings, folder))
        plan = _plan(settings, folder, services.spec)
        started -= earlier.get("wall_seconds", 0)
        monitor = Monitor(settings, folder, watcher, wandb, started, progress)
        training = Supervisor(settings, folder, plan, monitor, done.steps, callback)
        try:
            with explained_failures():
                training.run(checkpoint)
                watcher.announce("evaluating")
                logger.info("Evaluating on %d unseen worlds", settings.eval.episodes)
                final = load_checkpoint(folder.checkpoints, files=["learner"])
                if not listed:
                    met = final.state.get("catalogue", {}).get("entries", {})
                    _warn_of_idle_denials(settings, envs, [*final.state["texts"], *met])
                agent = Agent(services.spec, final, settings)
                results = agent.scores(agent.play())
                folder.write_json("summary.json", summary := monitor.summary(results))
                wandb.conclude(summary)
        except (RunError, OSError, KeyboardInterrupt) as error:
            saved = f"step {training.saved:,} is saved" if training.saved else "no step is saved"
            advice = f"{saved}; go on with: {folder.resume_command}"
            if folder.finished:  # it was to be extended
                advice += f" --steps {settings.steps}"
            if type(error) is KeyboardInterrupt:
                logger.warning(advice)
                raise
            cause = str(error) or "stopped on request"
            if isinstance(error, OSError):
                cause = f"cannot write to {folder.path}: {error}"
            raise RunError(f"{cause}\n{advice}") from error
        except Exception as error:
            if own_parts(settings):
                error.add_note("`ellm check`, with the same settings, tries each of your own parts")
            raise
    return Run(folder.location, summary)


def _warn_of_idle_denials(settings: Settings, envs: BatchedEnv, goals: Collection[str]) -> None:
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
    return Plan(
        rollout=replace(spec, guide=pretrained) if mode == "guided" else spec,
        learner=settings.learner,
        steps=settings.steps,
        seed=settings.seed,
        patience=settings.cluster.patience_seconds,
        bonus=settings.active_bonus,
        initial=None if mode == "guided" else pretrained,
        catalogue=pretrained.catalogue if pretrained else None,
    )
