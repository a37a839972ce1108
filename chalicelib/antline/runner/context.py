"""What a handler is given, and what it may raise."""

import os
from collections.abc import Callable
from datetime import datetime, timedelta
from types import SimpleNamespace
from typing import Any, Protocol
from zoneinfo import ZoneInfo

from msgspec import json

from antline.errors import Invalid
from antline.runner.protocol import (
    MAX_CHECKPOINT,
    MAX_EMITTED,
    MAX_MESSAGE,
    Call,
    Message,
    Pulse,
    to_json,
    trace_id,
)
from antline.spec.names import check_name
from antline.timing.durations import Duration
from antline.timing.instants import local

Delay = str | float | timedelta
"""A duration such as "5m", or seconds."""

MAX_KEY = 1_000
PROGRESS_EVERY = 100


class Later(Exception):
    """Run this task again after a delay, without using a retry."""

    def __init__(self, delay: Delay = "0s") -> None:
        super().__init__(delay)
        self.delay = as_duration(delay)


class Permanent(Exception):
    """Fail this task without retries."""


class Failed(Exception):
    """An action's failure: its message is the whole story, so no traceback is kept."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        """A retry comes no sooner than `retry_after` seconds from now."""
        super().__init__(message)
        self.retry_after = retry_after


class Setting(Protocol):
    """What the calls of a batch have in common."""

    job: str
    zone: ZoneInfo
    timeout: int
    now: Callable[[], int]
    send: Callable[[Pulse], None]


class Context:
    """All that Lambda's context has, and the task's times, messages, progress and checkpoint."""

    function_version = "$LATEST"
    memory_limit_in_mb = os.environ.get("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "0")
    log_group_name = os.environ.get("AWS_LAMBDA_LOG_GROUP_NAME", "")
    log_stream_name = os.environ.get("AWS_LAMBDA_LOG_STREAM_NAME", "")
    identity = SimpleNamespace(cognito_identity_id=None, cognito_identity_pool_id=None)
    client_context = None
    tenant_id = None

    _emitted_bytes = 0
    _progress_at = 0

    def __init__(self, setting: Setting, call: Call, started: int) -> None:
        self.function_name = setting.job
        self.aws_request_id = call.id
        self.emitted: list[Message] = []
        self._setting = setting
        self._call = call
        self._started = started

    @property
    def invoked_function_arn(self) -> str:
        region = os.environ.get("AWS_REGION", "local")
        return f"arn:aws:lambda:{region}:000000000000:function:{self.function_name}"

    @property
    def trace_id(self) -> str:
        """The same on every attempt, and shown with the task."""
        return trace_id(self._call.id)

    def get_remaining_time_in_millis(self) -> int:
        return max(0, self._started + self._setting.timeout - self._setting.now())

    @property
    def time(self) -> datetime:
        """The slot, or the window's end, in the job's zone."""
        return local(self._call.time, self._setting.zone)

    @property
    def start(self) -> datetime | None:
        """The window's first moment. Other tasks have none."""
        return None if self._call.start is None else local(self._call.start, self._setting.zone)

    @property
    def end(self) -> datetime | None:
        """The first moment after the window."""
        return None if self._call.end is None else local(self._call.end, self._setting.zone)

    @property
    def messages(self) -> list[Any] | None:
        """A topic's messages, also when the job's `event` replaces the event that holds them."""
        sent = self._call.messages
        return None if sent is None else [json.decode(message) for message in sent]

    def emit(
        self,
        topic: str,
        message: object,
        delay: Delay | None = None,
        key: str | None = None,
        app: str | None = None,
    ) -> None:
        """Send a message if, and only if, this attempt completes."""
        due = (
            0 if delay is None else as_duration(delay).add(self._setting.now(), self._setting.zone)
        )
        composed = compose(topic, message, due, key, app)
        self._emitted_bytes += composed.size
        if self._emitted_bytes > MAX_EMITTED:
            raise Permanent(
                f"One attempt may emit {MAX_EMITTED // 1024**2} MB of messages. "
                "Send fewer or smaller ones, or use shorter windows."
            )
        self.emitted.append(composed)

    def progress(self, done: float, total: float | None = None) -> None:
        """Show how far the task has come. It is cheap enough to call for every row."""
        now = self._setting.now()
        if now - self._progress_at >= PROGRESS_EVERY or done == total:
            self._progress_at = now
            progress = float(done), None if total is None else float(total)
            self._setting.send(Pulse(self._call.id, self._started, progress))

    def checkpoint(self, value: object) -> None:
        """Store a value before returning. The next attempt finds it in its event."""
        checkpoint = to_json(value, "checkpoint", MAX_CHECKPOINT)
        self._setting.send(Pulse(self._call.id, self._started, checkpoint=checkpoint))

    def settle(self, checkpoint: object) -> None:
        """Finish a part of the task: store a new checkpoint, and send what the part emitted.

        With nothing to send it does not wait. The worker has the checkpoint even if this process
        dies next, and stores it at once.
        """
        data = to_json(checkpoint, "checkpoint", MAX_CHECKPOINT)
        messages, self.emitted, self._emitted_bytes = self.emitted, [], 0
        self._setting.send(Pulse(self._call.id, self._started, checkpoint=data, messages=messages))

    def busy_for(self, seconds: float) -> None:
        """Say that work is about to start elsewhere, which killing this process would not stop.

        If this attempt times out or dies, the next does not start until that long has passed.
        """
        until = self._setting.now() + round(seconds * 1000)
        self._setting.send(Pulse(self._call.id, self._started, busy_until=until))


def compose(
    topic: str, body: object, due: int, key: object = None, app: str | None = None
) -> Message:
    """A message that is fit to store."""
    if key is not None and not 0 < len(str(key)) <= MAX_KEY:
        raise Invalid(f"A message's key has 1 to {MAX_KEY:,} characters. Use a hash of this one.")
    return Message(
        check_name("topic", topic).lower(),
        to_json(body, "message", MAX_MESSAGE),
        due,
        None if key is None else str(key),
        None if app is None else check_name("app", app).lower(),
    )


def as_duration(delay: Delay) -> Duration:
    if isinstance(delay, timedelta):
        delay = delay.total_seconds()
    return Duration.parse(delay if isinstance(delay, str) else f"{max(0, round(delay * 1000))}ms")
