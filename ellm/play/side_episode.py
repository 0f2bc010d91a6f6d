"""The process that plays the live page's orders. `ellm.monitoring.side_process` starts it.

For each order it sends news, as dicts: `activity`, `warning`, `trained_steps`, `understood_as`,
`frames`, and last an `outcome`. That is `done`, `not done` or `ended`, with `steps`;
`not understood`, with `known_goals`; or `failed`, with an `error`.
"""

import base64
import io
import logging
import os
import pickle
import shutil
import signal
import sqlite3
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from PIL import Image

from actors.envs.batched import NO_PICTURE, EnvView
from actors.goals.episode import EpisodeGoals, Payment
from ellm.agent.world import ONLY
from ellm.api import EVAL_MAY_SET
from ellm.config.settings import Settings
from ellm.monitoring.side_process import AgentSource
from ellm.play.api import load_agent
from ellm.store.locations import open_folder
from ellm.store.run_folder import RunFolder
from ellm_common.errors import InputError, RunError, located
from learner.checkpoint import list_checkpoints
from llm_service.cache.base import CacheError
from llm_service.cache.server import cache_file
from llm_service.settings import CacheSettings

if TYPE_CHECKING:
    from ellm.agent.agent import Agent

logger = logging.getLogger("ellm")

MAX_STEPS = 300
MAX_PICTURE = (640, 640)

News = dict[str, Any]


class Player:
    """Plays orders, keeping the agent and its models loaded until the run saves a newer one."""

    def __init__(self, source: AgentSource, scratch: Path, tell: Callable[[News], None]) -> None:
        self._source, self._scratch, self._tell = source, scratch, tell
        self._stack = ExitStack()
        self._loaded: tuple[Path, Agent] | None = None

    def play(self, order: str, number: int) -> News:
        """Plays an order and returns the outcome. Each `number` gives a different world."""
        agent = self._newest_agent()
        self._tell({"trained_steps": agent.steps, "activity": "Reading the order"})
        goal = agent.understand(order)
        if goal is None:
            return {"outcome": "not understood", "known_goals": agent.known_goals}
        self._tell({"understood_as": goal, "activity": "Making a world"})
        from ellm.agent.episodes import episodes

        agent.settings = agent.settings.model_copy(update={"seed": self._settings.seed + number})
        [player] = agent.players(1)
        player.observers[:] = [_Camera(lambda: player.envs, self._tell)]
        [played] = episodes(agent, 1, [goal], MAX_STEPS)
        steps = len(played.actions)
        missed = "not done" if steps == MAX_STEPS else "ended"
        return {"outcome": "done" if goal in played.achieved_at else missed, "steps": steps}

    def _newest_agent(self) -> "Agent":
        self._folder.fetch("checkpoints/", without="replay.safetensors")
        saved = list_checkpoints(self._folder.checkpoints)
        if not saved:
            raise InputError(
                "The run has saved no weights yet. While it trains, it saves them every "
                f"{self._settings.output.checkpoint_seconds:g} s (output.checkpoint_seconds)."
            )
        if self._loaded and self._loaded[0] != saved[0]:
            self._loaded[1].close()
            self._loaded = None
        if not self._loaded:
            self._tell({"activity": "Loading the newest weights"})
            self._loaded = saved[0], load_agent(self._folder.path, overrides=self._overrides)
        return self._loaded[1]

    @cached_property
    def _folder(self) -> RunFolder:
        return self._stack.enter_context(open_folder(self._source.run))

    @cached_property
    def _settings(self) -> Settings:
        return self._folder.settings(self._source.overrides, EVAL_MAY_SET)

    @cached_property
    def _overrides(self) -> dict[str, Any]:
        """Settings that keep the agent off the run's GPUs and cache, whose hits the run counts."""
        own, backend = CacheSettings(dir=str(self._scratch)), self._settings.llm.backend
        with suppress(CacheError, sqlite3.Error):  # without the copy, the LLM is asked again
            _copy_database(cache_file(self._settings.cache), cache_file(own))
        return {
            **self._source.overrides,
            "cache.dir": own.dir,
            "cache.url": None,
            "llm.gpus": 0,
            "reward.gpus": 0,
            "captioner.gpus": 0,
            "llm.tensor_parallel": 1,
            "llm.backend": "transformers" if backend == "vllm" else backend,
        }


class _Camera:
    """Sends a frame of the first state, and one after each step, with what that step did."""

    def __init__(self, envs: Callable[[], EnvView], tell: Callable[[News], None]) -> None:
        self._envs, self._tell, self._begun = envs, tell, False

    def before_step(self, episodes: list[EpisodeGoals]) -> None:
        if not self._begun:
            self._begun = True
            self._send("")

    def after_step(
        self, episodes: list[EpisodeGoals], captions: list[str], payments: list[Payment]
    ) -> None:
        self._send(captions[0])

    def _send(self, deed: str) -> None:
        png = io.BytesIO()
        picture = self._envs().picture(0)
        if picture is not NO_PICTURE:
            image = Image.fromarray(picture)
            image.thumbnail(MAX_PICTURE)
            image.save(png, "PNG")
        frame = {
            "picture": base64.b64encode(png.getvalue()).decode(),
            "caption": str(self._envs().captions_for_llm(ONLY)[0]),
            "deed": str(deed),
        }
        self._tell({"frames": [frame], "activity": "Playing"})


class _Notices(logging.Handler):
    """Forwards log messages to the live page, such as how far the LLM's loading has got."""

    def __init__(self, tell: Callable[[News], None]) -> None:
        super().__init__()
        self._tell = tell

    def emit(self, record: logging.LogRecord) -> None:
        kind = "warning" if record.levelno >= logging.WARNING else "activity"
        self._tell({kind: record.getMessage()})


def _copy_database(source: Path, target: Path) -> None:
    with (
        closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)) as original,
        closing(sqlite3.connect(target)) as copy,
    ):
        original.backup(copy)


def main(connection: Connection, scratch: Path) -> None:
    orders: SimpleQueue[tuple[str, int]] = SimpleQueue()
    sending = threading.Lock()

    def listen() -> None:
        """Queues orders until the parent has gone, and then kills this process, even if busy."""
        with suppress(EOFError, OSError):
            while True:
                orders.put(connection.recv())
        shutil.rmtree(scratch, ignore_errors=True)
        os.killpg(os.getpid(), signal.SIGKILL)

    def tell(news: News) -> None:
        with sending, suppress(OSError):  # `listen` sees to a parent that has gone
            connection.send(news)

    threading.Thread(target=listen, daemon=True).start()
    logger.addHandler(_Notices(tell))
    logger.setLevel(logging.INFO)
    player = Player(pickle.loads((scratch / "source").read_bytes()), scratch, tell)
    while True:
        try:
            tell(player.play(*orders.get()))
        except Exception as error:
            cause = str(error) if isinstance(error, InputError | RunError) else located(error)
            tell({"outcome": "failed", "error": cause})


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])), Path(sys.argv[2]))
