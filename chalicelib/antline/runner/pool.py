"""Warm handler processes, started as they are needed, and the hard timeout."""

import os
import re
import selectors
import signal
import socket
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from msgspec import json

from antline.runner import output
from antline.runner.attempts import monotonic
from antline.runner.protocol import TURN, Ending, News, Pulse
from antline.runner.run import Run
from antline.runner.warden import FORKED, ORDER, REPORT, kill_tree
from antline.timing.durations import spoken

LOAD_TIME = 10_000
"""Added to a timeout while the handler's module is imported, as Lambda does."""
LOOK_EVERY, LOOK_GAP = 250, 10
"""The longest and the shortest time between two looks at all the busy processes."""
READ_AT_ONCE = 1 << 16
TOKENS = ("ANTLINE_ADMIN_TOKEN", "ANTLINE_BRIDGE_TOKEN", "ANTLINE_TOKEN")

_decode_news = json.Decoder(News).decode_lines


@dataclass(eq=False)
class Process:
    link: socket.socket
    spool: IO[bytes]
    generation: int
    pid: int = 0
    run: Run | None = None
    unread: bytes = b""
    unsent: memoryview = field(default_factory=lambda: memoryview(b""))
    shown: str = ""
    owed: bool = False
    """It waits to hear that its checkpoint is stored."""
    stale: bool = False
    verdict: tuple[str | None, Ending, str | None] | None = None
    """The call for which it is being killed, and why."""


class ProcessPool:
    def __init__(self, folder: Path, size: int, hidden: Iterable[str] = ()) -> None:
        """Handlers do not get the environment variables in `hidden`, nor antline's tokens."""
        self.size = size
        self._folder = folder.resolve()
        self._hidden = {*TOKENS, *hidden}
        if re.search("@|password", os.environ.get("ANTLINE_STORE", "")):
            self._hidden.add("ANTLINE_STORE")  # It holds a database's credentials.
        self._selector = selectors.DefaultSelector()
        self._bell, self._clapper = socket.socketpair()
        self._clapper.setblocking(False)
        self._selector.register(self._bell, selectors.EVENT_READ)
        self._warden: subprocess.Popen[bytes] | None = None
        self._processes: list[Process] = []
        self._generation = 0
        self._idle: list[Process] = []
        self._busy: dict[Run, Process] = {}
        self._look_at = 0
        self._hire_warden()

    def start(self, run: Run) -> None:
        for process in [each for each in self._idle if each.generation != self._generation]:
            self._dismiss(process)
        # A new process is first told which variables to forget.
        preamble = b"" if self._idle else json.encode(self._hidden) + b"\n"
        process = self._idle.pop() if self._idle else self._fork()
        process.run, process.shown = run, ""
        self._busy[run] = process
        self._look_at = min(self._look_at, monotonic() + LOOK_GAP)
        process.unsent = memoryview(preamble + json.encode(run.batch) + b"\n")
        self._write(process)

    def wait(self, milliseconds: int) -> None:
        until = monotonic() + milliseconds
        runs = list(self._busy)
        while True:
            if (now := monotonic()) >= self._look_at:
                alarms = [self._watch(process, now) for process in [*self._busy.values()]]
                self._look_at = max(min(alarms, default=now + LOOK_EVERY), now + LOOK_GAP)
            urgent = any(run.urgent for run in runs)
            rung = self._listen(0 if urgent else max(0, min(until, self._look_at) - now))
            if rung or urgent or monotonic() >= until or any(run.urgent for run in runs):
                return

    def ring(self) -> None:
        with suppress(OSError):  # Rung often enough already, or closed.
            self._clapper.send(b"!")

    def peek(self, run: Run) -> None:
        if (process := self._busy.get(run)) and (call := run.current):
            text = output.tail(process.spool.fileno())
            if text != process.shown:
                process.shown = text
                run.hear(Pulse(call.id, run.since, output=text))

    def proceed(self, run: Run) -> None:
        if (process := self._busy.get(run)) and process.owed:
            process.owed, process.unsent = False, memoryview(b"\n")
            self._write(process)

    def kill(self, run: Run, ending: Ending, error: str | None = None) -> None:
        if (process := self._busy.get(run)) and run.current:
            self._dismiss(process, run.current.id, ending, error)

    def reload(self, hidden: Iterable[str] = ()) -> None:
        """Have later batches import their handlers afresh. Running ones are left to finish."""
        self._hidden = self._hidden | {*hidden}
        self._generation += 1  # And nothing more, so that any thread may call this.

    def close(self) -> None:
        self._lose_warden()
        for each in (self._selector, self._bell, self._clapper):
            each.close()

    def _watch(self, process: Process, now: int) -> int:
        """Hold a batch to its turn and its timeout, and say when to look again."""
        run = process.run
        assert run
        now += run.batch.epoch
        alarm = now + LOOK_EVERY
        if run.begun is None:
            alarm = now + min(TURN, run.batch.timeout)
        elif not run.closed:
            if now > run.begun + TURN:
                self._read(process)
                run.close()
            alarm = run.begun + TURN + 1
        deadline = run.since + run.batch.timeout + (LOAD_TIME if run.begun is None else 0)
        if now >= deadline:
            self.kill(run, "timeout", f"Timed out after {spoken(run.batch.timeout)}.")
        else:
            alarm = min(alarm, deadline)
        if now - run.since > TURN:
            output.trim(process.spool.fileno())
        return alarm - run.batch.epoch

    def _listen(self, milliseconds: int) -> bool:
        rung = False
        for key, events in self._selector.select(milliseconds / 1000):
            if key.fileobj is self._bell:
                rung = bool(self._bell.recv(4096))
            elif key.data is None:
                self._hear_warden()
            elif key.data.link.fileno() >= 0:  # Not buried a moment ago.
                if events & selectors.EVENT_WRITE:
                    self._write(key.data)
                self._read(key.data)
        return rung

    def _write(self, process: Process) -> None:
        """Send what the socket takes: a process that is stuck must not hold up the others."""
        with suppress(BlockingIOError, ConnectionError):
            process.unsent = process.unsent[process.link.send(process.unsent) :]
        events = selectors.EVENT_READ | (selectors.EVENT_WRITE if process.unsent else 0)
        with suppress(KeyError):
            self._selector.modify(process.link, events, process)

    def _read(self, process: Process) -> None:
        data = process.unread
        with suppress(BlockingIOError):
            with suppress(ConnectionError):
                while chunk := process.link.recv(READ_AT_ONCE):
                    data += chunk
            self._hang_up(process)
        lines, _, process.unread = data.rpartition(b"\n")
        if not (run := process.run):
            return
        for news in _decode_news(lines):
            run.hear(news)
            if type(news) is Pulse and news.is_awaited:
                process.owed = True
        if run.over:
            process.run = None
            del self._busy[run]
            if process.stale:
                self._dismiss(process)
            else:
                self._idle.append(process)

    def _hang_up(self, process: Process) -> None:
        """Its end of the socket is closed. The warden will say how it died."""
        process.stale = True
        with suppress(KeyError):
            self._selector.unregister(process.link)
        with suppress(ValueError):
            self._idle.remove(process)

    def _dismiss(
        self,
        process: Process,
        call: str | None = None,
        ending: Ending = "interrupted",
        error: str | None = None,
    ) -> None:
        process.stale = True
        with suppress(ValueError):
            self._idle.remove(process)
        if not process.verdict:
            process.verdict = call, ending, error
            self._order_kill(process)

    def _order_kill(self, process: Process) -> None:
        if process.pid:  # Otherwise when the warden has told us its id.
            with suppress(OSError):
                self._control.sendall(ORDER.pack(process.pid))

    def _fork(self) -> Process:
        if not self._warden or self._warden.poll() is not None:
            self._lose_warden()
            self._hire_warden()
        ours, theirs = socket.socketpair()
        ours.setblocking(False)
        process = Process(ours, output.open_spool(), self._generation)
        with theirs:
            socket.send_fds(
                self._control, [ORDER.pack(0)], [theirs.fileno(), process.spool.fileno()]
            )
        self._processes.append(process)
        self._selector.register(ours, selectors.EVENT_READ, process)
        return process

    def _hear_warden(self) -> None:
        report = b""
        with suppress(ConnectionError):
            report = self._control.recv(REPORT.size, socket.MSG_WAITALL)
        if not report:
            return self._lose_warden()
        pid, code = REPORT.unpack(report)
        wanted = 0 if code == FORKED else pid
        process = next(each for each in self._processes if each.pid == wanted)
        if code != FORKED:
            return self._bury(process, code)
        process.pid = pid
        if process.verdict:
            self._order_kill(process)
        return None

    def _bury(self, process: Process, code: int) -> None:
        process.stale, process.pid = True, 0
        self._read(process)
        self._hang_up(process)
        if run := process.run:
            call, ending, error = process.verdict or (None, "crashed", _epitaph(code))
            if call and run.current and call != run.current.id:
                ending, error = "interrupted", None  # The call that we meant had just ended.
            text = output.tail(process.spool.fileno())
            run.abort(ending, error, text, monotonic() + run.batch.epoch)
            del self._busy[run]
        self._processes.remove(process)
        process.link.close()
        process.spool.close()

    def _hire_warden(self) -> None:
        self._control, theirs = socket.socketpair()
        environment = {k: v for k, v in os.environ.items() if k not in self._hidden}
        # The worker's own path, but not as PYTHONPATH, which handlers' children would inherit.
        start = f"import sys; sys.path[:] = {sys.path!r}; from antline.runner.warden import main"
        with theirs:
            self._warden = subprocess.Popen(
                [sys.executable, "-c", f"{start}; main()", str(theirs.fileno()), self._folder],
                stdin=subprocess.DEVNULL,
                stdout=2,  # A traceback of its own must not mix with the answer to --json.
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                env=environment,
            )
        self._selector.register(self._control, selectors.EVENT_READ)

    def _lose_warden(self) -> None:
        if not self._warden:
            return
        self._selector.unregister(self._control)
        self._control.close()
        was_killed = self._warden.wait() != 0
        self._warden = None
        for process in [*self._processes]:
            if was_killed and process.pid:
                kill_tree(process.pid)
            self._bury(process, -signal.SIGKILL)


def _epitaph(code: int) -> str:
    if code >= 0:
        return f"The handler's process exited with status {code}."
    hint = " It may have run out of memory." if code == -signal.SIGKILL else ""
    return f"The handler's process died of signal {-code} ({signal.strsignal(-code)}).{hint}"
