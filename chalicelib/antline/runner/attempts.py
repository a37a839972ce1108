"""Making the calls of a batch: the event that goes in, and the outcome that comes out."""

import inspect
import os
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any
from zlib import crc32

from msgspec import json

from antline import actions
from antline.errors import AntlineError, Invalid
from antline.runner.context import Context, Failed, Later, Permanent
from antline.runner.protocol import (
    MAX_DIGEST,
    MAX_ERROR,
    MAX_RESULT,
    NULL,
    TURN,
    Batch,
    Begun,
    Call,
    Ended,
    News,
    Outcome,
    Pulse,
    to_json,
)
from antline.spec.secrets import scrub
from antline.text import shorten
from antline.timing.instants import find_zone, iso

if TYPE_CHECKING:
    import asyncio

OURS = f"{Path(__file__).parents[1]}{os.sep}"
"""Tracebacks begin where antline's own files end."""


def monotonic() -> int:
    """Milliseconds on a clock that all the processes of a machine share."""
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC) // 1_000_000


class Attempts:
    def __init__(
        self,
        batch: Batch,
        folder: str,
        send: Callable[[News], None],
        output: Callable[[], str],
        now: Callable[[], int] | None = None,
    ) -> None:
        """`output` takes what has been printed since it was last called."""
        spec = _spec(bytes(batch.spec))
        self.job = batch.job
        self.zone = find_zone(spec.get("timezone", "UTC"))
        self.timeout = batch.timeout
        self.now: Callable[[], int] = now or (lambda: monotonic() + batch.epoch)
        self.send: Callable[[Pulse], None] = send
        self._batch = batch
        self._folder = folder
        self._send = send
        self._output = output
        # Kept as JSON, so that each call gets a copy of its own to change.
        self._input = json.encode(spec.get("input"))
        self._constant = json.encode(spec["event"]) if spec.get("event") is not None else None
        self._module = spec.get("handler", "").rpartition(".")[0]
        self._region = os.environ.get("AWS_REGION", "")

    def make(self) -> None:
        handler = self._load()
        code = _code(sys.modules.get(self._module))
        begun = self.now()
        self._send(Begun(begun))
        failures = 0
        for call in self._batch.calls:
            outcome = self._attempt(handler, call)
            outcome.code = code
            self._send(outcome)
            failures = failures + 1 if outcome.error else 0
            # The clock is read after the outcome is sent: see `Run.close`.
            if self.now() - begun >= TURN or failures == self._batch.tolerance:
                break
        self._send(Ended())

    def _load(self) -> actions.Handler:
        try:
            return _handler(bytes(self._batch.spec), self._folder)
        except (Exception, SystemExit) as error:
            failure, trace = error, error.__traceback__

        def broken(event: object, context: Context) -> None:
            raise failure.with_traceback(trace)

        return broken

    def _attempt(self, handler: actions.Handler, call: Call) -> Outcome:
        started = self.now()
        outcome = Outcome(call.id, "completed", started, started)
        context = Context(self, call, started)
        try:
            result = handler(self._event(call), context)
            if inspect.iscoroutine(result):
                result = event_loop().run(result)
            _keep(result, outcome)
            outcome.messages = context.emitted
        except Later as later:
            outcome.ending = "later"
            outcome.not_before = later.delay.add(self.now(), self.zone)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            outcome.ending = "permanent" if isinstance(error, Permanent) else "failed"
            outcome.error = shorten(scrub(_explain(error)), MAX_ERROR)
            if isinstance(error, Failed):
                outcome.not_before = self.now() + round(error.retry_after * 1000)
        outcome.finished = self.now()
        outcome.output = self._output()
        return outcome

    def _event(self, call: Call) -> Any:
        if self._constant:
            return json.decode(self._constant)
        detail = {
            "app": self._batch.app,
            "job": self.job,
            "attempt": call.attempt,
            "input": json.decode(self._input if call.input == NULL else call.input),
        }
        moment = iso(call.time)
        if call.start is not None:
            detail["start"], detail["end"] = iso(call.start), moment
        if call.messages is not None:
            detail["messages"] = [json.decode(message) for message in call.messages]
        if call.checkpoint != NULL:
            detail["checkpoint"] = json.decode(call.checkpoint)
        return {
            "version": "0",
            "id": call.id,
            "source": "antline",
            "detail-type": "Scheduled Event",
            "time": moment,
            "account": "",
            "region": self._region,
            "resources": [],
            "detail": detail,
        }


def _keep(result: object, outcome: Outcome) -> None:
    try:
        outcome.result = to_json(result, "result", MAX_RESULT)
    except Invalid as error:
        raise Permanent(error) from None  # The work was done, and doing it again cannot help.
    if isinstance(result, dict):
        count = result.get("count")
        outcome.count = count if type(count) is int and abs(count) < 2**53 else 0
        result = result.get("digest")
    elif not isinstance(result, str):
        return
    if result is not None:
        outcome.digest = shorten(str(result), MAX_DIGEST)


def _explain(error: BaseException) -> str:
    """One line for people. The traceback of an unexpected error goes into the output."""
    if isinstance(error, Permanent | Failed | AntlineError):
        return str(error) or type(error).__name__
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_code.co_filename.startswith(OURS):
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)
    return traceback.format_exception_only(error)[
        -1 if isinstance(error, SyntaxError) else 0
    ].strip()


@lru_cache(maxsize=1024)
def _spec(data: bytes) -> dict[str, Any]:
    return json.decode(data, type=dict)


@lru_cache(maxsize=1024)
def _handler(data: bytes, folder: str) -> actions.Handler:
    return actions.find(_spec(data)).load(_spec(data), Path(folder))


@lru_cache(maxsize=1024)
def _code(module: ModuleType | None) -> str | None:
    """Read just after the import, and not again, since the file may be edited meanwhile."""
    with suppress(OSError):
        if file := getattr(module, "__file__", None):
            return f"{crc32(Path(file).read_bytes()):08x}"
    return None


def forget_handlers() -> None:
    _handler.cache_clear()


@cache
def event_loop() -> "asyncio.Runner":
    """One for the life of the process, so that clients made on it can be kept between calls."""
    import asyncio

    return asyncio.Runner()
