"""The parent of every handler's process. It forks them, and sees that nothing outlives them.

It is small and has no threads, so a fork is quick, safe, and shares its memory. It lives in a
session of its own: however the worker dies, the warden sees its socket close and kills the rest.

Orders are a process id to kill, or 0 with a socket and a spool to fork a process for. It reports
each exit as the process id and the exit code, once all that the process started is gone.
"""

import ctypes
import gc
import os
import select
import signal
import socket
import struct
import sys
import traceback
from contextlib import suppress

import psutil

from antline.runner import child

ORDER = struct.Struct("i")
REPORT = struct.Struct("ii")
FORKED = 1_000
"""In place of an exit code: the answer to an order to fork."""

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36

_libc = ctypes.CDLL(None)


class Warden:
    def __init__(self, control: socket.socket, folder: str) -> None:
        self._control = control
        self._folder = folder
        self._handlers: set[int] = set()
        self._signals, self._alarm = socket.socketpair()

    def watch(self) -> None:
        _prctl(PR_SET_CHILD_SUBREAPER, 1)
        self._alarm.setblocking(False)
        signal.set_wakeup_fd(self._alarm.fileno(), warn_on_full_buffer=False)
        # A service manager signals every process at once. When to stop is the worker's decision.
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: None)
        child.prepare()
        gc.freeze()  # Or the first collection in each child would copy every page.
        try:
            with suppress(ConnectionError):
                while self._step():
                    pass
        finally:
            for pid in self._handlers:
                kill_tree(pid)
            self._handlers.clear()
            self._kill_orphans()

    def _step(self) -> bool:
        ready, _, _ = select.select([self._control, self._signals], [], [])
        if self._signals in ready:
            self._signals.recv(4096)
            self._reap()
        if self._control in ready:
            order, descriptors, _, _ = socket.recv_fds(self._control, ORDER.size, 2)
            if not order:
                return False
            (pid,) = ORDER.unpack(order)
            if descriptors:
                self._fork(*descriptors)
            elif pid in self._handlers:
                kill_tree(pid)
        return True

    def _fork(self, link: int, spool: int) -> None:
        if not (pid := os.fork()):
            try:
                self._become_handler(link, spool)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        os.close(link)
        os.close(spool)
        self._handlers.add(pid)
        self._control.sendall(REPORT.pack(pid, FORKED))

    def _become_handler(self, link: int, spool: int) -> None:
        os.setsid()
        _prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        # A daemon that it starts stays its descendant, and so is not taken for an orphan.
        _prctl(PR_SET_CHILD_SUBREAPER, 1)
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)
        for inherited in (self._control, self._signals, self._alarm):
            inherited.close()
        os.set_inheritable(link, False)
        child.serve(socket.socket(fileno=link), spool, self._folder)

    def _reap(self) -> None:
        exits = []
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] in self._handlers:
                    exits.append(ended)
        for pid, _ in exits:
            self._handlers.remove(pid)
            _kill_group(pid)
        if exits:
            self._kill_orphans()
        for pid, status in exits:
            self._control.sendall(REPORT.pack(pid, os.waitstatus_to_exitcode(status)))

    def _kill_orphans(self) -> None:
        """What a dead handler started, even in another session, has become our child."""
        while orphans := {each.pid for each in psutil.Process().children()} - self._handlers:
            for pid in orphans:
                kill_tree(pid)
                os.waitpid(pid, 0)


def kill_tree(pid: int) -> None:
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()
    _kill_group(pid)


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        _libc.prctl(option, value, 0, 0, 0)


def main() -> None:
    control, folder = sys.argv[1:]
    sys.dont_write_bytecode = True  # A handler saved twice in a second would be read from cache.
    sys.path[:0] = [folder, os.getcwd()]  # noqa: PTH109
    Warden(socket.socket(fileno=int(control)), folder).watch()
