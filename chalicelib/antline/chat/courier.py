"""The courier keeps a sender going in a process that lives long, or until nothing is left."""

import logging
import threading
from collections.abc import Callable
from functools import partial

from antline.backends.ports import Key
from antline.chat.head import HEADS, Head
from antline.chat.permit import PERMIT
from antline.chat.sender import Sender, by_channel
from antline.errors import AntlineError
from antline.ledger import Ledger, lines

PAGE = 500
REST_SECONDS = 0.05
"""Between two looks at the line, however often the bell rings."""
POLL_SECONDS = 0.4
"""For what other processes prepare, and what waits for a channel's pace."""
TROUBLE_SECONDS = 1.0
DRAIN_SECONDS = 5.0

log = logging.getLogger("antline")


class Courier:
    def __init__(self, ledger: Ledger, sender: Sender | Callable[[], Sender]) -> None:
        """A function is asked for the sender before each send, so it can follow a reload."""
        self._ledger = ledger
        self._sender: Callable[[], Sender] = (
            (lambda: sender) if isinstance(sender, Sender) else sender
        )
        self._bell = threading.Event()
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="antline-courier", daemon=True)
        self._busy: dict[str, threading.Thread] = {}

    def start(self) -> None:
        self._ledger.backend.queue.listen(self._ring)
        self._watcher.start()

    def stop(self) -> None:
        """Start no more requests, and wait for those under way, which would else be `unknown`."""
        self._stopping.set()
        self._bell.set()
        if self._watcher.is_alive():
            self._watcher.join()
        for thread in self._busy.values():
            thread.join()

    def drain(self, patience: float = DRAIN_SECONDS) -> None:
        """Send all that is due, waiting up to `patience` seconds in all for a channel's pace."""
        flushed: set[tuple[int, Key]] = set()
        while True:
            # The line may lag behind the writes, and list what was just flushed.
            if due := [each for each in self._due() if each not in flushed]:
                flushed = set(due)
                self._sender().flush([key for _, key in due])
            elif patience > 0 and self._ready_within(round(patience * 1000)):
                flushed.clear()
                self._sender().sleep(REST_SECONDS)
                patience -= REST_SECONDS
            else:
                return

    def _due(self, ahead: int = 0) -> list[tuple[int, Key]]:
        return self._ledger.backend.table.due(lines.CHAT, self._ledger.clock.now() + ahead, PAGE)

    def _ready_within(self, span: int) -> bool:
        """Whether a channel is in the middle of a request, or waits only briefly for its pace."""
        draft = self._ledger.read()
        for due, key in self._due(ahead=max(PERMIT, span)):
            head = draft.get(key, Head) if key[0] == HEADS else None
            if head and (head.permit or (head.backoff <= draft.now and due <= draft.now + span)):
                return True
        return False

    def _ring(self) -> None:
        if not self._bell.is_set():  # Far cheaper than setting it again.
            self._bell.set()

    def _watch(self) -> None:
        while not self._stopping.is_set():
            self._bell.clear()
            self._survive(self._dispatch)
            if not self._stopping.wait(REST_SECONDS):
                self._bell.wait(max(POLL_SECONDS, self._ledger.backend.poll / 1000))

    def _dispatch(self) -> None:
        self._busy = {name: thread for name, thread in self._busy.items() if thread.is_alive()}
        for channel, keys in by_channel(key for _, key in self._due()).items():
            if channel in self._busy:
                self._sender().park(channel, keys)
                continue
            self._busy[channel] = threading.Thread(
                target=self._survive,
                args=(partial(self._carry, channel, keys),),
                name=f"antline-chat-{channel}",
                daemon=True,
            )
            self._busy[channel].start()

    def _carry(self, channel: str, keys: list[Key]) -> None:
        while not self._stopping.is_set():
            if not self._sender().step(channel):
                self._sender().park(channel, keys)
                return

    def _survive(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            foreseen = isinstance(error, AntlineError)
            log.warning("%s Chat will try again.", error, exc_info=not foreseen)
            self._stopping.wait(TROUBLE_SECONDS)
