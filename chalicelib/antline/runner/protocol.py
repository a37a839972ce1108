"""What passes between the engine, a worker and a handler's process."""

from typing import Literal

from msgspec import Raw, Struct, json

from antline.errors import Invalid

# Together these keep a task's record within the largest item that every back end holds.
MAX_RESULT = 64 * 1024
MAX_OUTPUT = 64 * 1024
MAX_MESSAGE = 128 * 1024
MAX_CHECKPOINT = 32 * 1024
MAX_INPUT = 32 * 1024
MAX_DIGEST = 16 * 1024
MAX_ERROR = 2 * 1024
MAX_EMITTED = 2 * 1024 * 1024
"""By one attempt: its messages are stored in the same transaction as its outcome."""

TURN = 100
"""A batch starts no task after this many milliseconds, and hands the rest back."""

NULL = Raw(b"null")

Ending = Literal[
    "completed", "failed", "permanent", "later", "timeout", "crashed", "cancelled", "interrupted"
]

_encode = json.Encoder(enc_hook=str).encode


def to_json(value: object, what: str, limit: int) -> Raw:
    """A user's value as one line of JSON. What JSON has no form for is written as text."""
    try:
        data = _encode(value)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise Invalid(f"The {what} cannot be written as JSON: {error}.") from None
    if len(data) > limit:
        raise Invalid(
            f"The {what} is too large: {len(data):,} bytes as JSON, and the limit is "
            f"{limit // 1024} KB. Store the data elsewhere, and pass its address."
        )
    return Raw(data)


def trace_id(task: str) -> str:
    """A task's id, as the 32 digits that W3C Trace Context and OpenTelemetry take."""
    return task.replace("-", "")


class Message(Struct, omit_defaults=True):
    topic: str
    body: Raw
    due: int
    """A time that is past means when it is stored."""
    key: str | None = None
    app: str | None = None
    """The app whose topic it is, if not the sender's."""

    @property
    def size(self) -> int:
        """No less than its bytes in a record."""
        return (
            len(self.body) + 6 * len(self.key or "") + 4 * len(self.topic + (self.app or "")) + 60
        )


class Call(Struct, array_like=True, gc=False):
    """One attempt to make."""

    id: str
    attempt: int
    time: int
    start: int | None = None
    end: int | None = None
    messages: list[Raw] | None = None
    checkpoint: Raw = NULL
    input: Raw = NULL
    """Given by hand, in place of the job's."""


class Batch(Struct):
    """The calls of one lease, to be made in turn by one process."""

    app: str
    job: str
    fence: int
    version: str
    spec: Raw
    timeout: int
    calls: list[Call]
    backlog: bool
    tolerance: int | None = None
    """Stop after this many failures in a row: the job is about to be paused."""
    files: str | None = None
    """The folder under which to write each outcome."""
    epoch: int = 0
    """The worker's clock less the machine's monotonic one."""


class Begun(Struct, array_like=True, tag=0):
    """The handler is loaded, and the first call starts."""

    at: int


class Pulse(Struct, array_like=True, tag=1):
    """News of a call that is still running."""

    id: str
    started: int
    progress: tuple[float, float | None] | None = None
    checkpoint: Raw = NULL
    output: str = ""
    busy_until: int = 0
    """Work on another machine may go on until then, whatever becomes of this process."""
    messages: list[Message] | None = None
    """From `Context.settle`: they are sent in the commit that stores the checkpoint."""

    @property
    def is_awaited(self) -> bool:
        """The call does not go on until this is stored."""
        if self.messages is not None:
            return bool(self.messages)
        return self.checkpoint != NULL or self.busy_until != 0


class Outcome(Struct, array_like=True, tag=2, gc=False):
    id: str
    ending: Ending
    started: int
    finished: int
    result: Raw = NULL
    digest: str | None = None
    count: int = 0
    output: str = ""
    error: str | None = None
    not_before: int = 0
    """The earliest time for another attempt."""
    messages: list[Message] | None = None
    filed: tuple[str, str] | None = None
    """The state of its delivery to a file, and the path or the error."""
    code: str | None = None
    """A hash of the handler's module, as its process imported it."""


class Ended(Struct, array_like=True, tag=3):
    """No further call of the batch will start."""


News = Begun | Pulse | Outcome | Ended


class Report(Struct):
    """A worker's word on a lease. Even an empty one renews it, and a repeated one is harmless."""

    app: str
    job: str
    fence: int
    outcomes: list[Outcome] = []
    pulses: list[Pulse] = []
    returned: list[str] = []
    """Calls that were never started."""


class Receipt(Struct):
    held: bool
    """False once the lease is over, or was taken away."""
    cancelled: list[str] = []


class Reply(Struct):
    receipts: list[Receipt]
    """One for each report."""
    batches: list[Batch]
    again: int
    """When to ask again, at the latest."""
    idle: bool
    """Nothing was due."""
