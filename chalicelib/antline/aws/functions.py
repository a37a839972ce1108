"""What app.py binds to Lambda's events. Each function imports only its own module."""

import os
import sys
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from antline.aws.release import NO_STAGE
from antline.backends import connect
from antline.backends.aws.deployment import Deployment
from antline.errors import AntlineError
from antline.ledger import Ledger

if TYPE_CHECKING:
    from antline.aws.http import Http
    from antline.aws.slicer import Slicer
    from antline.aws.worker import QueueWorker

Event = dict[str, Any]

MODULES = {"app.slicer": "slicer", "app.worker": "worker", "app.app": "http"}


class Functions:
    """Whatever is set up here stays warm from one invocation to the next."""

    def __init__(self, root: Path, processes: int = 1) -> None:
        store = os.environ.get("ANTLINE_STORE", "")
        if not store.startswith("aws://"):
            sys.exit(NO_STAGE)
        self.deployment = Deployment.at(store)
        self._root = root
        self._processes = processes
        if module := MODULES.get(os.environ.get("_HANDLER", "")):
            # Now, since Lambda lends a starting function more CPU than a running one has.
            import_module(f"antline.aws.{module}")
            _log_as_json(self.deployment)
        if module == "worker":
            with suppress(AntlineError):  # The first invocation tries again, and reports it.
                _ = self._worker

    def slicer(self) -> Event:
        return self._slicer.tick()

    def worker(self, event: Event, context: Any) -> Event:
        return self._worker.handle(event, context)

    def http(self, event: Event, context: Any) -> Event:
        return self._http.handle(event, context)

    @cached_property
    def _slicer(self) -> "Slicer":
        from antline.aws.slicer import Slicer

        return Slicer(self.deployment, self._root, self._open())

    @cached_property
    def _worker(self) -> "QueueWorker":
        from antline.aws.worker import QueueWorker

        return QueueWorker(self.deployment, self._root, self._open, self._processes)

    @cached_property
    def _http(self) -> "Http":
        from antline.aws.http import Http

        return Http(self.deployment, self._root, self._open)

    def _open(self) -> Ledger:
        return Ledger(connect(self.deployment.store))


def _log_as_json(deployment: Deployment) -> None:
    from aws_lambda_powertools import Logger

    # It takes over the standard logger that has its service's name, which all of antline uses.
    Logger(service="antline").append_keys(deployment=deployment.name)
