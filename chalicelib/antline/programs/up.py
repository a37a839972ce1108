"""The three functions in one program.

A long-lived worker reads the due lines itself, so it needs no slicer to queue wakes for it.
"""

import os
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from antline.chat.courier import Courier
from antline.chat.sender import Sender
from antline.engine.dispatcher import Dispatcher
from antline.engine.keys import TICK
from antline.engine.worker import own_name
from antline.errors import AntlineError, Sealed
from antline.operations import sync, workers
from antline.operations.scope import Scope
from antline.programs.member import Member
from antline.programs.station import BEAT_SECONDS, Audience, Station
from antline.spec.catalog import Catalog, load_catalog
from antline.spec.fingerprint import digest

if TYPE_CHECKING:
    from antline.web.app import Web

PRUNE_SECONDS = 10
CHECK_IN_SECONDS = 1


class Up(Station):
    def __init__(self, scope: Scope, folder: Path, size: int | None, audience: Audience) -> None:
        super().__init__(folder, size, audience)
        self._scope = scope
        self._ledger = scope.ledger
        self._sender = Sender(self._ledger, self.settings)
        self._web: Web | None = None
        self._member = Member(scope) if self._ledger.backend.shared else None
        self._is_listed = False
        self._sealed: Sealed | None = None
        self._prune_at = self._check_in_at = 0.0
        self._ledger.backend.queue.listen(self.pool.ring)

    def read(self) -> Catalog:
        return load_catalog(self.folder, self._ledger.backend.stage)

    def publish(self, catalog: Catalog) -> list[sync.Change]:
        self._sender.settings = self.settings
        if self._web:
            self._web.settings = self.settings
        if self._member:
            return self._member.bring(catalog, digest(self.folder))
        sync.adopt(self._scope, self.folder, shared=True)
        return sync.load(self._scope, catalog)

    def tend(self) -> None:
        now = time.monotonic()
        if now >= self._check_in_at:
            self._check_in_at = now + CHECK_IN_SECONDS
            try:
                self._check_in()
                if self._member:
                    self._audience.loaded(self._member.attend())
            except Sealed as error:  # The ledger has moved from under us.
                self._sealed = error
                self.stop()
        if now >= self._prune_at:
            is_done = self._prune(BEAT_SECONDS)
            self._prune_at = now + PRUNE_SECONDS if is_done else now

    def serve(self, host: str, port: int) -> tuple[str, str | None]:
        """The URL, and the admin's token if it is one that we made."""
        from antline.web.app import Web
        from antline.web.server import serve

        given = os.environ.get("ANTLINE_ADMIN_TOKEN")
        token, bridge_token = given or self._own_token(), os.environ.get("ANTLINE_BRIDGE_TOKEN")
        self._web = Web(self._ledger, self.settings, token, bridge_token or None, self._scope.app)
        server = serve(self._web, host, port)
        self.exits.callback(server.stop)
        address = f"[{host}]" if ":" in host else host
        return f"http://{address}:{server.port}", None if given else token

    def work(self, until_idle: bool) -> None:
        def is_idle() -> bool:
            return until_idle and not any(head.leases for head in self._scope.heads())

        self._is_listed = not until_idle
        dispatcher = Dispatcher(self._ledger)
        if self._member:
            dispatcher.restrict(self._member.knows)
        self._work(dispatcher, is_idle)
        if self._sealed:
            raise self._sealed
        with suppress(AntlineError):
            self._check_in(gone=True)
            self._ledger.change_all([lambda draft: draft.put(TICK, draft.now)])
            if self._member:
                self._member.leave(may_return=not until_idle)

    def work_on(self, lane: str, jobs: Sequence[str], done: Callable[[], bool]) -> None:
        self._work(Dispatcher.for_lane(self._ledger, lane, self._scope.app, jobs), done)

    def _work(self, source: Dispatcher, done: Callable[[], bool]) -> None:
        courier = Courier(self._ledger, self._sender)
        courier.start()
        try:
            self.run(source, done)
        finally:
            courier.stop()
        if self.stops < 2:
            courier.drain()
            self._prune(PRUNE_SECONDS)

    def _prune(self, seconds: float) -> bool:
        """False if the time ran out first."""
        until, now = time.monotonic() + seconds, self._ledger.clock.now()
        while self._ledger.backend.table.prune(now):
            if time.monotonic() >= until:
                return False
        return True

    def _check_in(self, gone: bool = False) -> None:
        if self._is_listed and (worker := self.worker):
            counts = len(worker.runs), worker.completed, worker.failed
            if workers.check_in(self._scope, workers.Presence(own_name(), "up", (), *counts, gone)):
                worker.drain()

    def _own_token(self) -> str:
        backend = self._ledger.backend
        path = Path(".antline" if backend.shared else Path(backend.name).parent, "admin-token")
        path.parent.mkdir(exist_ok=True)
        if not path.exists() or not path.read_text().strip():
            path.touch(0o600)
            path.write_text(secrets.token_urlsafe(32) + "\n")
        return path.read_text().strip()
