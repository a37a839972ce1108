"""The HTTP function: API Gateway's requests, and the sends that the worker asks for."""

import json
import logging
import os
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from antline.aws.release import FLUSH, JOBS
from antline.aws.variables import ADMIN_TOKEN, BRIDGE_TOKEN, Variables
from antline.backends.aws.deployment import Deployment
from antline.chat.sender import Sender
from antline.errors import AntlineError
from antline.ledger import Ledger
from antline.spec.secrets import SSM_CACHE_SECONDS
from antline.spec.settings import load_settings
from antline.web.app import Web

NOT_READY = {
    "statusCode": 503,
    "headers": {"Content-Type": "application/json"},
    # The caller has shown no token yet, so the reason stays in the log.
    "body": json.dumps({"ok": False, "error": "The server cannot start. Read its log."}),
}

log = logging.getLogger("antline")


class Http:
    def __init__(self, deployment: Deployment, root: Path, ledger: Callable[[], Ledger]) -> None:
        self._ledger = cache(ledger)
        self._settings = load_settings(root / JOBS)
        self._variables = Variables(deployment, "http")
        self._web: Web | None = None
        self._fresh_until = 0.0

    def handle(self, event: dict[str, Any], context: Any) -> dict[str, Any]:
        # API Gateway chooses the top-level keys of its events, so no request can have this one.
        if FLUSH in event:
            self._refresh()
            keys = [(partition, sort) for partition, sort in event[FLUSH]]
            Sender(self._ledger(), self._settings).flush(keys)
            return {}
        try:
            web = self._refresh()
        except AntlineError as error:
            log.error("%s", error)
            return NOT_READY
        return web.resolve(event, context)

    def _refresh(self) -> Web:
        """Read the secrets again now and then, so that a changed token needs no deploy."""
        if self._web is None or time.monotonic() >= self._fresh_until:
            values = self._variables.read()
            tokens = values.pop(ADMIN_TOKEN, None), values.pop(BRIDGE_TOKEN, None)
            os.environ.update(values)
            app = os.environ.get("ANTLINE_APP", "default")
            self._web = Web(self._ledger(), self._settings, *tokens, app)
            self._fresh_until = time.monotonic() + SSM_CACHE_SECONDS
        return self._web
