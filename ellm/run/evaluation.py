"""`ellm eval`: starts the services that a run's agent plays by."""

from typing import Any

from actors.envs.batched import EnvView
from ellm.agent.agent import Agent
from ellm.agent.compatibility import as_trained
from ellm.agent.video import VideoRecorder, video_file
from ellm.agent.weights import stored_weights
from ellm.config.fields import value_of
from ellm.config.settings import Settings
from ellm.run.local_services import local_llm
from ellm.run.pinning import pin_models
from ellm.run.services import playing_services
from ellm.store.outputs import Name
from ellm.store.run_folder import RunFolder
from learner.dqn.frozen import FrozenPolicy


def stored_agent(folder: RunFolder, settings: Settings, which: str = "newest") -> Agent:
    """Returns the agent of a run's `newest` or `best` checkpoint, to play in this process."""
    checkpoint = stored_weights(folder, which)
    settings = as_trained(settings, FrozenPolicy.from_checkpoint(checkpoint))
    return Agent(
        settings,
        checkpoint,
        start_services=lambda: playing_services(pin_models(settings)),
        start_llm=lambda: local_llm(settings, served=False),
    )


def evaluate_run(
    folder: RunFolder, settings: Settings, which: str, video_name: Name | None, force: bool
) -> dict[str, Any]:
    video = video_file(video_name, force)
    films: list[VideoRecorder] = []

    def watch(envs: EnvView, first: int) -> VideoRecorder | None:
        if not video or first:
            return None
        films.append(VideoRecorder(lambda: envs))
        return films[0]

    with stored_agent(folder, settings, which) as agent:
        scores = agent.scores(agent.evaluate(watch))
    if video:
        films[0].save(video)
    return {"steps": agent.steps, "engine": value_of(settings, "env.engine")} | scores
