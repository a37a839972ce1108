"""Jobs, tasks and attempts as every interface shows them. Times are ISO 8601, in UTC."""

from typing import Any, Literal

from typing_extensions import TypedDict

from antline.engine.records import Status, Trigger

State = Literal["active", "paused", "ended", "error"]


class BackfillProgress(TypedDict):
    id: str
    start: str
    end: str
    cursor: str
    by: str
    completed: int
    failed: int


class JobView(TypedDict):
    name: str
    state: State
    reason: str | None
    """Why it is not running, or what it waits for."""
    trigger: Trigger
    timing: str
    """Its schedule, the length of its windows, or its topic."""
    timezone: str
    file: str | None
    next: str | None
    watermark: str | None
    running: int
    waiting: int
    failed: int
    """Failed tasks that nobody has retried or cleared."""
    recent: list[Status]
    totals: dict[str, int]
    muted_until: str | None
    backfills: list[BackfillProgress]


class Delivery(TypedDict):
    id: str
    channel: str
    state: str
    reason: str | None


class TaskView(TypedDict):
    id: str
    trace_id: str
    job: str
    status: Status
    trigger: str
    time: str
    start: str | None
    end: str | None
    attempts: int
    version: str | None
    code: str | None
    """This and the one before are those of its last attempt."""
    result: Any
    count: int
    error: str | None
    reason: str | None
    digest: str | None
    deliveries: list[Delivery]
    messages: list[Any] | None
    progress: dict[str, float | None] | None
    checkpoint: Any
    due_at: str | None
    started_at: str | None
    finished_at: str | None
    duration: float | None
    """Of the last attempt, in seconds."""
    speed: float | None
    """Its count, for each second."""


class AttemptView(TypedDict):
    task: str
    time: str
    start: str | None
    """Of its window."""
    attempt: int
    status: str
    trigger: str
    worker: str
    version: str
    """A hash of the job's definition."""
    code: str | None
    """One of its handler's module."""
    started_at: str
    finished_at: str | None
    duration: float | None
    error: str | None
    output: str
