"""`ellm eval`: starts the services that a run's agent plays by."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ellm.agent.agent import Agent, stored_weights
from ellm.agent.video import VideoRecorder, video_file
from ellm.config.settings import Settings
from ellm.run.pinning import pin_models
from ellm.run.services import rollout_services
from ellm.store.outputs import Name
from ellm.store.run_folder import RunFolder


@contextmanager
def playing_agent(folder: RunFolder, settings: Settings, which: str = "newest") -> Iterator[Agent]:
    checkpoint, settings = stored_weights(folder, which), pin_models(settings)
    with rollout_services(settings) as services:
        yield Agent(services.spec, checkpoint, settings)


def evaluate_run(
    folder: RunFolder, settings: Settings, which: str, video_name: Name | None, force: bool
) -> dict[str, Any]:
    video = video_file(video_name, force)
    with playing_agent(folder, settings, which) as agent:
        film = VideoRecorder()
        episodes = agent.play(lambda loop, done: film.follow(loop) if video and not done else None)
    if video:
        film.save(video)
    steps = agent.checkpoint.state["progress"]["steps"]
    return {"steps": steps, "engine": settings.env.engine} | agent.scores(episodes)
