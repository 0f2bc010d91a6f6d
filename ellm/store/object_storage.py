"""Run folders in object storage: a local copy, uploaded at each checkpoint."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath

from pyarrow import ArrowException, fs

from ellm.store.lease import LEASE, Lease
from ellm.store.run_folder import STATUS_FILE, RunFolder
from ellm_common.errors import InputError, RunError, UploadError
from ellm_common.signals import undisturbed

_DESCRIPTION = ("run.json", "config.json", "summary.json", STATUS_FILE, "prompts/")
GCS_RETRY_SECONDS = 10
"""The limit on retries. Arrow's own is 15 minutes, in which nothing can interrupt it."""


class StoredRunFolder(RunFolder):
    uploaded = True

    def __init__(self, uri: str, staging: Path) -> None:
        """Fetches the files that describe the run. The rest are fetched when they are needed."""
        super().__init__(staging)
        self.location = uri
        self.unpublished = False
        """Whether the local copy has anything that the store lacks."""
        self._synced: dict[str, tuple[int, int]] = {}
        self._lease: Lease | None = None
        with self._explained():
            self._store, root = fs.FileSystem.from_uri(_with_retry_limit(uri))
            self._root = root.rstrip("/")
            with suppress(OSError):  # a role that has its prefix alone may not ask of the bucket
                if self._store.get_file_info(root.partition("/")[0]).type == fs.FileType.NotFound:
                    raise InputError(f"{uri}: there is no such bucket")
        self._fetch(lambda name: name.startswith(_DESCRIPTION))

    def check_empty(self) -> None:
        ours = (*_DESCRIPTION, "pretrained/", LEASE) if LEASE in self._names else ()
        if self.has_run or not all(name.startswith(ours) for name in self._names):
            raise InputError(f"{self.location} is not an empty folder; choose another --out")

    @contextmanager
    def locked(self) -> Iterator[None]:
        self._lease = Lease(self._store, self._root, str(self.location), self._send_status)
        with self._explained():
            self._lease.acquire()
        with ExitStack() as stack:
            stack.callback(self._lease.release)
            # What a broken download leaves is never uploaded.
            self._fetch(lambda name: name != LEASE and (self.has_run or name in _DESCRIPTION))
            try:
                yield
            except BaseException:
                if not self.unpublished:  # or else the run has given up on the store, and said so
                    with undisturbed(), suppress(UploadError):  # it would hide the first cause
                        self.publish()
                raise
            with undisturbed():
                self.publish()

    def fetch(self, *starts: str, without: str = "") -> None:
        self._fetch(lambda name: name.startswith(starts) and Path(name).name != without)

    def inner_runs(self) -> list[str]:
        paths = map(PurePosixPath, self._names)
        return sorted(str(path.parent) for path in paths if path.name == "run.json")

    def publish(self) -> None:
        """Uploads what has changed. After an `UploadError`, the next call sends what is missing."""
        self.unpublished = True
        if self._lease and self._lease.lost:
            raise RunError(f"another process has taken over {self.location}")
        files = {
            path.relative_to(self.path).as_posix(): path
            for path in self.path.rglob("*")
            if path.is_file() and path.suffix != ".partial" and path.parent.name != "partial"
        }
        try:
            if "summary.json" in self._synced.keys() - files.keys():  # it would vouch for the rest
                self._delete("summary.json")
            for name in sorted(files, key=_upload_order):
                stamp = _stamp(files[name])
                if self._synced.get(name) != stamp:
                    self.send(name)
                    self._synced[name] = stamp
            for name in sorted(self._synced.keys() - files.keys(), key=_upload_order, reverse=True):
                self._delete(name)
        except (OSError, ArrowException) as error:
            raise UploadError(
                f"the run could not be uploaded to {self.location}: {error}"
            ) from error
        self.unpublished = False

    def _delete(self, name: str) -> None:
        self._store.delete_file(f"{self._root}/{name}")
        del self._synced[name]

    def _send_status(self) -> None:
        if (self.path / STATUS_FILE).exists():
            self.send(STATUS_FILE)

    def send(self, name: str) -> None:
        target = f"{self._root}/{name}"
        if name == STATUS_FILE:  # it may be replaced at any moment, and its size with it
            with self._store.open_output_stream(target) as stream:
                stream.write((self.path / name).read_bytes())
        else:
            fs.copy_files(str(self.path / name), target, destination_filesystem=self._store)

    def _fetch(self, wanted: Callable[[str], bool]) -> None:
        with self._explained():
            listing = self._store.get_file_info(
                fs.FileSelector(self._root, allow_not_found=True, recursive=True)
            )
            names = (each.path.removeprefix(f"{self._root}/") for each in listing if each.is_file)
            self._names = [name for name in names if _stays_inside(name)]
            for name in list(filter(wanted, self._names)):
                path = self.path / name
                path.parent.mkdir(parents=True, exist_ok=True)
                fs.copy_files(f"{self._root}/{name}", str(path), source_filesystem=self._store)
                self._synced[name] = _stamp(path)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ArrowException) as error:
            raise InputError(f"cannot use {self.location}: {error}") from None


def _with_retry_limit(uri: str) -> str:
    if not uri.startswith("gs://") or "retry_limit_seconds=" in uri:
        return uri
    return f"{uri}{'&' if '?' in uri else '?'}retry_limit_seconds={GCS_RETRY_SECONDS}"


def _upload_order(name: str) -> tuple[bool, ...]:
    """Sorts files that mark others as complete after them, so an upload may break off anywhere."""
    return (
        name == "summary.json",
        name.endswith("manifest.json"),
        name.startswith("checkpoints/"),
        name == "run.json",
    )


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _stays_inside(name: str) -> bool:
    return not name.startswith("/") and ".." not in PurePosixPath(name).parts
