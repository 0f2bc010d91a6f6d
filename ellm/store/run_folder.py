"""The folder that holds everything about one run."""

import json
import logging
import os
import platform
import shlex
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock, Timeout

from actors.envs.families import packages_of
from actors.envs.registry import load_environment
from actors.goals.choice import adaptive_strategy
from ellm.config.fields import changed_keys, keys_with, owners, value_of
from ellm.config.loading import FOUND_FROM, merge_settings, name_typed_hosts
from ellm.config.parts import run_templates
from ellm.config.settings import Settings
from ellm.store.origin import origin
from ellm_common.errors import InputError
from ellm_common.files import check_version, read_json_object, write_json
from ellm_common.settings import Role
from llm_service.settings import STRATEGY

logger = logging.getLogger("ellm")

FORMAT_VERSION = 1
LOGS = ("metrics.jsonl", "stats.jsonl", "trace.jsonl")
STATUS_FILE, STATUS_VERSION = "status.json", 1
QUALITY_FILE, QUALITY_VERSION = "quality.json", 1
_LOCK = ".lock"
_FIRST_FILES = ("pretrained", "prompts", "config.json", "run.json")
_PACKAGES = (
    "ellm-rl",
    "ray",
    "torch",
    "numba",
    "numpy",
    "gymnasium",
    "crafter",
    "transformers",
    "sentence-transformers",
)


@dataclass(frozen=True)
class Run:
    """A finished run."""

    path: Path | str
    """Its folder, or that folder's URI in object storage."""
    summary: dict[str, Any]
    """What `summary.json` holds."""


class RunFolder:
    uploaded = False
    """Whether the folder is in object storage, where a checkpoint may have arrived in part."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.location: Path | str = path
        """The path or URI by which the user knows the folder."""
        self.checkpoints = path / "checkpoints"
        self.pretrained = path / "pretrained"
        """A downstream run's own copy of the agent that it builds on."""

    @property
    def has_run(self) -> bool:
        return (self.path / "run.json").is_file()

    @property
    def finished(self) -> bool:
        return (self.path / "summary.json").is_file()

    @property
    def name(self) -> str:
        return PurePosixPath(str(self.location).partition("?")[0]).name

    @property
    def identity(self) -> tuple[Any, ...]:
        """A key that the run shares with its copies, until one of them is extended."""
        config, run = self.read_json("config.json"), self.read_json("run.json")
        return run.get("id", self.location), config.get("seed"), config.get("steps")

    def result(self) -> Run:
        """Returns the run and its summary, once it has finished."""
        return Run(self.location, self.read_json("summary.json"))

    def check_empty(self) -> None:
        """Refuses a folder with files, other than those of a run that died while creating it."""
        if self.path.is_file():
            raise InputError(f"{self.location} is a file; choose another --out")
        names = {path.name for path in self.path.glob("*")}
        drafts = {name for name in names if name.endswith(".partial")}
        leftovers = {_LOCK, *_FIRST_FILES, *drafts} if _LOCK in names else set()
        if self.has_run or names - leftovers:
            raise InputError(f"{self.location} is not an empty folder; choose another --out")

    def create(
        self, settings: Settings, modules: Sequence[str] = (), *, wrapped: str | None = None
    ) -> None:
        """Writes the first files, after which it is a run. The folder must be locked.

        The env's code is from the top-level `modules`, whose packages' versions it records.
        """
        self.check_empty()
        (self.path / "prompts").mkdir(exist_ok=True)
        for name, template in run_templates(settings).items():
            (self.path / "prompts" / f"{name}.txt").write_text(template.text + "\n", "utf-8")
        self.write_json("config.json", settings.public())
        environment, installed = load_environment(settings.env), _packages_by_module()
        modules = [*modules, *packages_of(environment), *environment.versioned_modules]
        own = (name for module in modules for name in installed.get(module, ()))
        versions = {name: _version(name) for name in (*_PACKAGES, *own)}
        versions["python"] = platform.python_version()
        run = {"version": FORMAT_VERSION, "id": uuid.uuid4().hex, "packages": versions} | origin()
        self.write_json("run.json", run | ({"wrapper": wrapped} if wrapped else {}))

    @property
    def wrapped(self) -> str | None:
        """The name of the env that `ellm.wrap` was given, if that wrote this folder."""
        return self.read_json("run.json").get("wrapper") if self.has_run else None

    @property
    def origin(self) -> dict[str, str]:
        """The `commit` and the `hardware` that the run began on, as far as it recorded them."""
        run = self.read_json("run.json")
        return {key: str(run[key]) for key in ("commit", "hardware") if key in run}

    @property
    def is_wrappers(self) -> bool:
        """Whether `ellm.wrap` wrote it, so that the agent and the run's length are not ours."""
        return bool(self.wrapped)

    def check_has_agent(self) -> None:
        if self.is_wrappers:
            raise InputError(f"{self.location} is from ellm.wrap: your own learner has the agent")

    def settings(
        self, overrides: Mapping[str, Any] | None = None, may_set: tuple[str, ...] = ()
    ) -> Settings:
        """Returns the run's settings and prompts. `overrides` may change those in `may_set`."""
        if not self.has_run:
            raise InputError(f"{self.location} is not a run folder: it has no run.json")
        check_version(self.read_json("run.json"), FORMAT_VERSION, f"{self.location}, run.json")
        if may_set:
            self.check_has_agent()
        prompts = {"goals.templates": self.path / "prompts"}
        own = merge_settings(self.read_json("config.json"), overrides=prompts)
        settings = merge_settings(own, overrides=overrides)
        name_typed_hosts(overrides)
        changed = changed_keys(settings, own)
        may_set += tuple(found for source, found in FOUND_FROM.items() if source in changed)
        fixed = [key for key in changed if key not in may_set]
        if fixed:
            raise InputError("\n".join(f"{key}: is fixed for this run" for key in fixed))
        asking = [
            key for key in changed if _shapes_questions(key) and key not in keys_with(Role.RESUME)
        ]
        if asking and adaptive_strategy(settings.goals):
            reason = "has no effect now, since this run's goals were discovered as it trained"
            raise InputError("\n".join(f"{key}: {reason}" for key in asking))
        if settings.learned_captions != own.learned_captions and "captioner.use" not in may_set:
            raise InputError("captioner.model: may move, but cannot be added or taken away")
        if "llm.model" in changed and "llm.revision" not in changed:
            return merge_settings(settings, overrides={"llm.revision": None})
        return settings

    def reopen(self, settings: Settings) -> None:
        """Sets a new total of steps, and the user's grades. A finished run's summary is kept."""
        if self.finished:
            kept = f"summary-{int(self.read_json('summary.json')['steps'])}.json"
            (self.path / "summary.json").replace(self.path / kept)
        config: dict[str, Any] = self.read_json("config.json") | {"steps": settings.steps}
        grades = value_of(settings, "goals.grades")
        earlier = config["goals"].get("grades") or {}
        dropped = {pattern: earlier[pattern] for pattern in earlier if pattern not in grades}
        if dropped:
            logger.warning("Warning: goals.grades no longer has %s", json.dumps(dropped))
        if grades or "grades" in config["goals"]:
            config["goals"]["grades"] = grades
        self.write_json("config.json", config)

    def set_aside(self, checkpoints: Sequence[Path]) -> Path:
        """Keeps what going back to an earlier step would overwrite, and returns where."""
        place = self.path / "set-aside" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
        place.mkdir(parents=True)
        for log in filter(Path.exists, (self.path / name for name in LOGS)):
            shutil.copy(log, place)
        for path in filter(Path.exists, [self.path / "summary.json", *checkpoints]):
            path.rename(place / path.name)
        return place

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other writers out, for as long as this process lives."""
        lock = FileLock(self.path / _LOCK, blocking=False, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"another process is writing to {self.location}") from None
        except OSError as error:
            raise InputError(f"cannot write to {self.location}: {error.strerror}") from None
        try:
            yield
        finally:
            lock.release()

    def fetch(self, *starts: str, without: str = "") -> None:
        """Downloads the files with these prefixes, if the folder is in object storage."""

    @property
    def best(self) -> Path:
        """The weights that did best in the evaluations during training, as a checkpoint."""
        return self.path / "best"

    @property
    def resume_command(self) -> str:
        return f"ellm resume {shlex.quote(str(self.location))}"

    @property
    def resume_hint(self) -> str | None:
        """The `resume_command`, if the run is one that can be resumed."""
        return None if self.is_wrappers else self.resume_command

    def inner_runs(self) -> list[str]:
        """Returns the path from here to each run folder in this one, which may be itself."""
        files = self.path.rglob("run.json")
        return sorted(file.parent.relative_to(self.path).as_posix() for file in files)

    def publish(self) -> None:
        """Uploads the folder's changes, if it is in object storage."""

    def read_json(self, name: str) -> dict[str, Any]:
        return read_json_object(self.path / name)

    def write_json(self, name: str, data: Mapping[str, Any], *, sync: bool = True) -> None:
        write_json(self.path / name, data, sync=sync)

    def add_json(self, name: str, data: Mapping[str, Any]) -> None:
        """Adds a file that no run writes, and so needs no lock. A read-only folder goes without."""
        try:
            self.write_json(name, data)
            self.send(name)
        except OSError as error:
            logger.warning("Cannot keep %s in %s: %s", name, self.location, error)

    def send(self, name: str) -> None:
        """Uploads one file, if the folder is in object storage."""

    def append(self, name: str, rows: Iterable[Mapping[str, Any]]) -> None:
        with (self.path / name).open("a") as file:
            file.write("".join(json.dumps(row) + "\n" for row in rows))

    def sync_logs(self) -> dict[str, int]:
        """Puts the logs safely on disk, and returns their sizes."""
        sizes = {}
        for name in LOGS:
            with (self.path / name).open("ab") as file:
                os.fsync(file.fileno())
                sizes[name] = file.tell()
        return sizes

    def rewind_logs(self, sizes: Mapping[str, int]) -> None:
        """Drops the rows after a checkpoint: the steps that they tell of will be taken again.

        A log that is shorter than it was then loses only its torn last line.
        """
        for name in LOGS:
            with (self.path / name).open("a+b") as file:
                size = sizes.get(name, 0)
                if file.tell() < size:
                    logger.warning("%s has lost rows since the checkpoint was saved", name)
                    file.seek(0)
                    size = sum(len(line) for line in file if line.endswith(b"\n"))
                file.truncate(size)


def _shapes_questions(key: str) -> bool:
    """Tells whether a setting is a strategy's prompts, or one of its options."""
    is_option = any(kind is STRATEGY for kind, _ in owners(key))
    return is_option or key in ("goals.templates", STRATEGY.options)


_packages_by_module = cache(metadata.packages_distributions)


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
