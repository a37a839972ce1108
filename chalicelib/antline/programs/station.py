"""A worker with a pool, and a jobs folder that is reloaded when it changes."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Protocol, Self

from antline.engine.worker import Source, Worker
from antline.errors import AntlineError, Invalid
from antline.operations.sync import Change
from antline.runner.pool import ProcessPool
from antline.runner.protocol import Report
from antline.runner.run import Run
from antline.spec.catalog import Catalog
from antline.spec.fingerprint import fingerprint
from antline.spec.settings import Settings, load_settings

DEFAULT_WORKERS, MOST_WORKERS = 8, 256
BEAT_SECONDS = 0.5
WATCH_SHARE = 0.003
"""The part of one core that watching a large jobs folder may take."""

log = logging.getLogger("antline")


class Audience(Protocol):
    def observe(self, report: Report) -> None: ...
    def loaded(self, changes: list[Change]) -> None: ...
    def refresh(self, runs: list[Run]) -> None: ...


class Station(ABC):
    def __init__(self, folder: Path, workers: int | None, audience: Audience) -> None:
        self.folder = folder
        self.settings = Settings()
        with suppress(Invalid):  # Loading the jobs reports it.
            self.settings = load_settings(folder)
        self.pool = ProcessPool(folder, workers or DEFAULT_WORKERS, self._chat_variables())
        self.exits = ExitStack()
        self.exits.callback(self.pool.close)
        self.worker: Worker | None = None
        self.stops = 0
        self._is_sized = workers is not None
        self._audience = audience
        self._loaded: str | None = None
        self._look_at = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.exits.close()

    @abstractmethod
    def read(self) -> Catalog: ...

    @abstractmethod
    def publish(self, catalog: Catalog) -> list[Change]: ...

    @abstractmethod
    def tend(self) -> None:
        """Called twice a second, beside the worker."""

    def load(self) -> list[Change]:
        """Load the folder now, and whenever it changes from now on."""
        catalog = self.read()
        if not catalog.settings_broken:
            self.settings = catalog.settings
        self.pool.reload(self._chat_variables())  # First, so that no new job meets old code.
        if not self._is_sized:
            wanted = (job.concurrency for job in catalog.jobs.values())
            self.pool.size = min(MOST_WORKERS, max([DEFAULT_WORKERS, *wanted]))
        changes = self.publish(catalog)
        self._loaded = catalog.fingerprint
        return changes

    def run(self, source: Source, done: Callable[[], bool]) -> None:
        self.worker = worker = Worker(source, self.pool, self._audience.observe)
        over = threading.Event()
        thread = threading.Thread(target=self._keep_house, args=(worker, over))
        thread.start()
        try:
            if not self.stops:
                worker.run(done)
        finally:
            over.set()
            thread.join()
        self._audience.refresh([])

    def stop(self) -> bool:
        """From a signal handler. True if running tasks are now given time to finish."""
        self.stops += 1
        if self.worker:
            self.worker.stop()
        return bool(self.worker and self.worker.runs and self.stops == 1)

    def _keep_house(self, worker: Worker, over: threading.Event) -> None:
        def show() -> None:
            self._audience.refresh([*worker.runs])

        while not over.wait(BEAT_SECONDS):
            for chore in (show, self._watch, self.tend):
                try:
                    chore()
                except Exception as error:
                    log.warning("%s", error, exc_info=not isinstance(error, AntlineError))

    def _watch(self) -> None:
        if self._loaded is not None and time.monotonic() >= self._look_at:
            began = time.thread_time()
            state = fingerprint(self.folder)
            rest = (time.thread_time() - began) / WATCH_SHARE
            self._look_at = time.monotonic() + rest - BEAT_SECONDS
            if state != self._loaded:
                self._audience.loaded(self.load())

    def _chat_variables(self) -> list[str]:
        """Handlers do not get these: only the sender may read chat credentials."""
        return [secret.env for secret in self.settings.chat_secrets if secret.env]
