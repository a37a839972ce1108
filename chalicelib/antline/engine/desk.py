"""One job, opened for one decision: its head, its definition, and a draft to write on."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import TYPE_CHECKING

from msgspec import Raw

from antline.backends.ports import Item
from antline.engine import keys, spans
from antline.engine.records import Head, Lease, Span, Task, Trigger
from antline.errors import Invalid, Refused, Unavailable
from antline.ledger import Draft
from antline.ledger.draft import decode
from antline.timing.durations import parse_moment
from antline.timing.instants import find_zone

if TYPE_CHECKING:
    from antline.spec.job import Job

# What recording one more task may need, with the head and the task's effects.
ROOM_KEYS, ROOM_BYTES = 20, 1_000_000
MAX_CACHED = 200_000

_definitions: dict[str, tuple["Job", Raw]] = {}
"""By their hash, so an entry is never out of date."""


def version_of(definition: bytes) -> str:
    return blake2b(definition, digest_size=8).hexdigest()


def remember(job: "Job", definition: bytes) -> str:
    if len(_definitions) >= MAX_CACHED:
        _definitions.clear()
    version = version_of(definition)
    _definitions[version] = job, Raw(definition)
    return version


class Desk:
    def __init__(self, draft: Draft, head: Head, item: Item | None = None) -> None:
        self.draft = draft
        self.head = head
        self.now = draft.now
        self.item = item
        """The head as it was read."""
        self.upstream: dict[str, Desk | None] = {}
        self.task_partition = keys.tasks(head.app, head.name)

    @classmethod
    def open(cls, draft: Draft, app: str, name: str, *, guard: bool = True) -> "Desk | None":
        key = keys.head(app, name)
        (item,) = draft.items([key])
        if guard:
            draft.guard(key, item)
        if item is None:
            return None
        head = decode(item, Head)
        draft.needs_unfrozen |= guard and not head.freeze
        return cls(draft, head, item)

    @property
    def job(self) -> "Job":
        return (_definitions.get(self.head.version or "") or self._read_definition())[0]

    @property
    def definition(self) -> Raw:
        return (_definitions.get(self.head.version or "") or self._read_definition())[1]

    def has_room(self, size: int = 0) -> bool:
        """Work that may be long stops when the group is full, and goes on in the next commit."""
        return self.draft.fits(ROOM_KEYS, ROOM_BYTES + size)

    def new_id(self, time: int) -> str:
        head = self.head
        head.serial += 1
        return keys.task_id(time, head.salt, head.serial)

    def new_task(self, trigger: Trigger, lane: str, span: Span) -> Task:
        time = span[trigger == "window"]
        return Task(self.new_id(time), trigger, lane, time, span)

    def tasks(self, ids: Iterable[str]) -> dict[str, Task]:
        items = self.draft.items([(self.task_partition, id) for id in ids])
        return {item.sort: decode(item, Task) for item in items if item}

    def leased(self, lease: Lease, ids: Iterable[str]) -> list[Task]:
        """Those of these tasks that the lease still holds."""
        held = [id for id in ids if id in lease.tasks]
        stored = self.tasks(held) if lease.stored and held else {}
        at = lease.trigger == "window"
        return [
            stored.get(id)
            or Task(id, lease.trigger, lease.lane, lease.tasks[id][at], lease.tasks[id])
            for id in held
        ]

    def lease_of(self, id: str) -> Lease | None:
        return next((lease for lease in self.head.leases.values() if id in lease.tasks), None)

    def current(self, ids: Iterable[str]) -> dict[str, Task]:
        """Tasks as they stand now, which for those in a lease is not what their records say."""
        wanted = dict.fromkeys(ids)
        found = self.tasks(wanted)
        for lease in self.head.leases.values():
            for task in self.leased(lease, wanted):
                is_first = task.id == next(iter(lease.tasks))
                task.status, task.reason = "running" if is_first else "ready", None
                found[task.id] = task
        return found

    def moment(self, text: str) -> int:
        """A time as a person gave it, in the job's zone."""
        return parse_moment(text, find_zone(self.head.timezone), self.now)

    def between(self, start: str, end: str) -> Span:
        """A range as a person gave it."""
        low, high = self.moment(start), self.moment(end)
        if low >= high:
            span = spans.between(self.job, (low, high))
            raise Invalid(f"{span} is empty. Give a later end; the end itself is left out.")
        return low, high

    def store(self, task: Task, expires: int | None = None) -> None:
        self.draft.put((self.task_partition, task.id), task, expires=expires)

    def tally(self, what: str, amount: int = 1) -> None:
        self.head.totals[what] = self.head.totals.get(what, 0) + amount

    def _read_definition(self) -> tuple["Job", Raw]:
        from antline.spec.job import Job  # Pydantic is slow to import, and `list` needs none.

        (item,) = self.draft.items([keys.definition(self.head.app, self.head.name)])
        if item is None:
            raise Refused(f"{self.head.name} has never loaded. Fix this first: {self.head.error}")
        version = remember(Job.model_validate_json(item.data), item.data)
        if version != self.head.version:
            latest = self.draft.get(keys.head(self.head.app, self.head.name), Head)
            if latest is None or latest.version != self.head.version:
                raise Unavailable(f"{self.head.name} was edited just now. Try again.")
        return _definitions[version]
