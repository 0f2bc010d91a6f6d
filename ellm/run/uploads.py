"""Keeps a run's object storage up to date, and ends a run whose progress does not reach it."""

import logging
import time

from ellm.store.run_folder import RunFolder
from ellm_common.errors import RunError, UploadError
from ellm_common.signals import stop_requested, undisturbed

logger = logging.getLogger("ellm.storage")

RETRY_SECONDS = 5.0


class Uploader:
    """Uploads a run to object storage, with retries. For a local folder, it does nothing."""

    def __init__(self, folder: RunFolder, patience: float) -> None:
        self.failure: UploadError | None = None
        """Why the store lacks some of the run, if it does."""
        self._folder = folder
        self._patience = patience
        self._failing_since = self._retry_at = 0.0

    def send(self) -> None:
        """Tries to upload once, and leaves a failure for `retry` and `finish` to make up for."""
        try:
            with undisturbed():
                self._folder.publish()
        except UploadError as error:
            if self.failure is None:
                self._failing_since = time.monotonic()
                logger.warning("Warning: %s; trying again for %.0f s", error, self._patience)
            self.failure = error
            self._retry_at = time.monotonic() + min(RETRY_SECONDS, self._patience)
        else:
            if self.failure:
                logger.info("Uploads to %s work again", self._folder.location)
            self.failure = None

    def retry(self) -> None:
        """Sends again if that is due, and raises once uploads have failed for too long."""
        if self.failure and time.monotonic() > self._retry_at:
            self.send()
            if self.failure and self._outage > self._patience:
                raise RunError(f"for {self._outage:.0f} s, {self.failure}")

    def finish(self) -> None:
        """Goes on trying until all is sent, the patience has run out, or a stop is requested."""
        while self.failure and self._outage <= self._patience and not stop_requested():
            time.sleep(0.1)
            if time.monotonic() > self._retry_at:
                self.send()

    @property
    def _outage(self) -> float:
        return time.monotonic() - self._failing_since
