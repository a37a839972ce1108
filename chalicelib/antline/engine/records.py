"""What the ledger holds about a job. Times are milliseconds since 1970, in UTC."""

from typing import Literal

from msgspec import Raw, Struct

from antline.ledger.mode import Freeze
from antline.runner.protocol import NULL, Ending

Span = tuple[int, int]
"""A window; or a slot, with the time up to the next. Empty if the task covers no time."""

Trigger = Literal["schedule", "window", "topic", "manual"]
Status = Literal[
    "ready", "running", "delayed", "completed", "failed", "timeout", "cancelled", "skipped"
]
WAITING: tuple[Status, ...] = ("ready", "delayed")
OPEN: tuple[Status, ...] = ("running", *WAITING)
FAILED: tuple[Status, ...] = ("failed", "timeout")

Standing = Status | Literal["waiting", "waived", "off", "outside"]
"""Of a stretch of time: `off` is a day off, and `outside` is not in the job's life."""
SETTLED: tuple[Standing, ...] = ("completed", "waived", "off")
"""The standings that leave nothing to do. Any other is a gap."""
UNDER_WAY: tuple[Standing, ...] = ("waiting", *OPEN)
"""The gaps that close by themselves."""

WAIVED_BY = "Waived by"
"""How the reason of a waiver begins, also in a task that was cancelled for it."""

BY_HAND, LIVE = "run", "live"
"""The two lanes that every job has. Any other is a backfill."""


class Attempt(Struct, omit_defaults=True, gc=False):
    number: int
    ending: Ending | Literal["running"]
    started: int
    finished: int | None
    worker: str
    version: str
    error: str | None = None
    output: str = ""
    code: str | None = None


class Task(Struct, omit_defaults=True, gc=False):
    id: str
    trigger: Trigger
    lane: str
    time: int
    span: Span
    status: Status = "ready"
    attempts: int = 0
    log: list[Attempt] = []
    """The latest attempts."""
    result: Raw = NULL
    digest: str | None = None
    count: int = 0
    error: str | None = None
    reason: str | None = None
    slots: int = 1
    """More in a run of skipped slots that is recorded as one task."""
    due: int = 0
    """While it waits: from when it may run."""
    failures: int = 0
    crashes: int = 0
    alone: bool = False
    """It may have killed a worker, so it gets a lease to itself."""
    messages: list[Raw] | None = None
    input: Raw = NULL
    checkpoint: Raw = NULL
    advanced: bool = False
    """The current attempt has moved the checkpoint."""
    busy_until: int = 0
    """What the current attempt started on another machine may run until then."""
    filed: tuple[str, str] | None = None
    progress: tuple[float, float | None] | None = None
    silent: bool = False
    notices: list[tuple[str, str]] = []
    """The channel and id of each notice about it."""


class Mark(Struct, omit_defaults=True, gc=False):
    """The standing of the time from `start` up to `end`."""

    start: int
    end: int
    standing: Standing
    reason: str = ""


class Need(Struct, omit_defaults=True):
    """What a task asks of a job that it runs `after`: to be settled over this span."""

    span: Span
    backfill: str | None = None
    """And to have finished this backfill."""


class Block(Struct, omit_defaults=True):
    """A lane's next task waits for another job, which will signal when it is worth a new look."""

    reason: str
    recheck: int | None


class Lane(Struct, omit_defaults=True):
    """A source of work: a cursor that cuts new tasks, and a queue of those that wait to run."""

    cursor: int | None = None
    """All before it has been handed out or skipped."""
    waiting: int = 0
    first_due: int | None = None
    """Of the tasks in the queue."""
    block: Block | None = None
    backfill: "Backfill | None" = None


class Backfill(Struct, omit_defaults=True):
    start: int
    end: int
    by: str
    concurrency: int | None = None
    only_gaps: bool = False
    cancelled: bool = False
    completed: int = 0
    failed: int = 0


class Lease(Struct, omit_defaults=True, gc=False):
    """One unit of a job's concurrency: tasks that one worker runs in turn."""

    worker: str
    lane: str
    trigger: Trigger
    version: str
    started: int
    until: int
    tasks: dict[str, Span]
    """By id; each leaves when its outcome is recorded."""
    stored: bool = False
    """Its tasks may have records already. A new task has none until there is something to say."""
    cancelled: dict[str, str] = {}
    """Tasks for the worker to stop, and why."""
    ran: int = 0
    spent: int = 0
    orphaned: bool = False
    """Its worker died with several tasks, and they are being queued again."""


class Hold(Struct, omit_defaults=True):
    """Why nothing but runs by hand may start."""

    reason: str
    since: int
    until: int | None = None
    by_errors: bool = False
    """Nobody asked for it: the job reached its `max_errors`."""

    def lasts(self, time: int) -> bool:
        return self.until is None or self.until > time


class Health(Struct, omit_defaults=True):
    errors: int = 0
    """Failed live attempts in a row."""
    failures: int = 0
    """Failed tasks in a row."""
    failed_at: int = 0
    alerts: list[int] = []
    """When the latest failure alerts were raised."""
    alarms: list[str] = []
    """What chat has been told is wrong, and not yet that it is over."""
    completed_at: int = 0
    muted_until: int = 0
    recent: str = ""
    """The first letter of the status of each of the latest tasks."""

    def clear(self, alarm: str) -> None:
        self.alarms = [each for each in self.alarms if each != alarm]


class Request(Struct, omit_defaults=True):
    """Someone's asking for a reminder, or for a change to one."""

    who: str
    name: str
    """What to call them in chat."""
    at: int
    words: str = ""


class Posting(Struct, omit_defaults=True):
    """A reminder's notice that may still be in the outbox."""

    notice: tuple[str, str]
    task: str
    slot: int
    revision: int
    expired: bool
    review_at: int | None


class Reminder(Struct, omit_defaults=True):
    text: str
    channel: str
    author: str
    owner: str
    """The `who` of its first request."""
    request: Request
    """The latest."""
    person: str | None = None
    revision: int = 1
    untold: int = 0
    """Chat has yet to hear of the slots from this time on."""
    posting: Posting | None = None


class Head(Struct, omit_defaults=True):
    """All of a job that changes. Every write about the job is conditional on this one item."""

    app: str
    name: str
    salt: str
    """Makes its tasks' ids unlike those of any other job or ledger."""
    lanes: dict[str, Lane]
    health: Health
    file: str | None = None
    registrar: str | None = None
    """The label of the agents that have its file, if the centre does not."""
    version: str | None = None
    """A hash of its definition, if it ever had a valid one."""
    trigger: Trigger = "manual"
    timing: str = ""
    timezone: str = "UTC"
    after: tuple[str, ...] = ()
    """With the three before it, a copy from its definition, for those who read many heads."""
    error: str | None = None
    retired: str | None = None
    """Why it is no longer defined."""
    freeze: Freeze | None = None
    pause: Hold | None = None
    hold: Hold | None = None
    """Quiet hours or a day off."""
    reminder: Reminder | None = None

    leases: dict[int, Lease] = {}
    """By fencing number."""
    fence: int = 0
    serial: int = 0
    batch: int = 1
    claimed: int = 0
    """When work was last handed out."""
    excused: int | None = None
    """Slots up to this time waited for a stated reason, so being late does not skip them."""
    inbox: int | None = None
    """Messages may be waiting, of which the latest fell due at this time."""
    waiters: dict[str, Need] = {}
    """Jobs to signal when their need is met."""

    origin: int = 0
    """Where live coverage begins."""
    reached: int = 0
    """How far the live cursor had come before it was last moved back."""
    began: int | None = None
    """Where it had set out from, if it was moved back further than that."""
    covered: Trigger | None = None
    """What the coverage is of, while the job has another trigger."""
    window_cursor: int | None = None
    """Where its windows go on, should it have windows again."""
    seams: list[tuple[int, int]] = []
    """For each of the latest edits of a schedule: the last serial before it, and its time."""
    marked: Span | None = None
    """No mark lies outside this."""
    first_gap: int | None = None
    """Where the first mark from the origin on begins that is a gap."""
    strokes: list[Mark] = []
    """Marks that are yet to be written."""

    totals: dict[str, int] = {}
    failed: int = 0
    """Failed tasks that nobody has dealt with."""
    mended: Span | None = None
    """Some of those in this span may have been made good just now."""
    next: int | None = None
    """When the next live slot or window falls due."""
    due: tuple[int, str] | None = None
    """When a worker should look again, and in which line."""
    offer: tuple[int, str] | None = None
    """The same, for an agent."""

    @property
    def live(self) -> Lane:
        return self.lanes[LIVE]

    @property
    def waiting(self) -> int:
        """Tasks in its queues."""
        return sum(lane.waiting for lane in self.lanes.values())

    def is_paused(self, time: int) -> bool:
        return self.pause is not None and self.pause.lasts(time)

    @property
    def is_frozen(self) -> bool:
        """Wholly, and not just for new work."""
        return self.freeze is not None and not self.freeze.intake

    @property
    def stopped(self) -> str | None:
        """Why the job can run nothing at all."""
        return self.error or self.retired
