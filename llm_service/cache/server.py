"""Provides a run with its cache: the user's Redis, a private one, or the SQLite file alone."""

import logging
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ellm_common.files import user_cache
from ellm_common.reaper import start_tethered
from ellm_common.secrets import secret_for
from llm_service.cache.address import CacheAddress
from llm_service.cache.base import CacheError
from llm_service.cache.redis import RedisCache
from llm_service.cache.sqlite import SqliteCache
from llm_service.settings import CacheSettings

logger = logging.getLogger("ellm.cache")

START_SECONDS = 20
SAVE_EVERY_SECONDS = 1


@contextmanager
def provide_cache(settings: CacheSettings) -> Iterator[CacheAddress]:
    if settings.url is not None:
        password = secret_for("cache.url", settings.url)
        RedisCache(settings.url, password=password).ping()
        yield CacheAddress(settings.url, password=password)
        return
    path = cache_file(settings)
    store = SqliteCache(str(path))
    executable = shutil.which("redis-server")
    if executable:
        with PrivateRedis(executable, store) as address:
            yield address
    else:
        logger.warning("redis-server is not on PATH, so goals are cached in SQLite: %s", path)
        yield CacheAddress(str(path))


def cache_file(settings: CacheSettings) -> Path:
    folder = Path(settings.dir or user_cache()).expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CacheError(f"cannot make the cache folder {folder}: {error.strerror}") from None
    return folder / "goals.sqlite"


class PrivateRedis:
    """A `redis-server` for one run, on a socket that only this user can open.

    It starts as a copy of `store`, and its new entries are copied back every second. So runs
    that overlap do not overwrite each other's goals, as they would in one Redis dump.
    """

    def __init__(self, executable: str, store: SqliteCache) -> None:
        self._executable = executable
        self._store = store
        self._stopping = threading.Event()
        self._saver = threading.Thread(target=self._keep, name="ellm-cache", daemon=True)

    def __enter__(self) -> CacheAddress:
        # A socket's path has to be short, which the user's TMPDIR may not be.
        parent = None if len(tempfile.gettempdir()) < 70 else "/tmp"
        self._folder = Path(tempfile.mkdtemp(prefix="ellm-redis-", dir=parent))
        url = f"unix://{self._folder}/socket"
        self._redis = RedisCache(url)
        try:
            self._start()
        except BaseException:
            self._remove()
            raise
        self._saver.start()
        return CacheAddress(url, journaled=True)

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._saver.join()
        if self._process.poll() is None:
            self._save()
        self._remove()

    def _start(self) -> None:
        log = self._folder / "log"
        options = ["--port", "0", "--unixsocket", f"{self._folder}/socket", "--save", ""]
        with log.open("w") as output:
            self._process = start_tethered([self._executable, *options], self._folder, output)
        deadline = time.monotonic() + START_SECONDS
        while not self._answers():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise CacheError(f"{self._executable} did not start: {log.read_text()[-500:]}")
            time.sleep(0.02)
        for page in self._store.pages():
            self._redis.put(page)

    def _answers(self) -> bool:
        try:
            self._redis.ping()
        except CacheError:
            return False
        return True

    def _keep(self) -> None:
        while not self._stopping.wait(SAVE_EVERY_SECONDS):
            if self._process.poll() is None:
                self._save()
            else:
                self._restart()

    def _restart(self) -> None:
        logger.warning("The private Redis has ended; starting another from the saved goals")
        self._release()
        try:
            self._start()
        except (CacheError, OSError) as error:
            logger.warning("That failed: %s", error)

    def _save(self) -> None:
        try:
            with self._redis.journal() as entries:
                if entries:
                    self._store.put(entries)
        except CacheError as error:
            logger.warning("New goals are not saved yet: %s", error)

    def _release(self) -> None:
        with self._process:  # closes its input, and waits for it
            pass

    def _remove(self) -> None:
        self._release()
        shutil.rmtree(self._folder, ignore_errors=True)
