"""What the engine asks of a back end: a table, a queue and a clock.

An adapter knows nothing of jobs or tasks. Times are milliseconds since 1970, in UTC.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from msgspec import Struct

Key = tuple[str, str]
"""A partition, and a sort key within it. Sort keys are ordered by their UTF-8 bytes."""

ABSENT = 0
"""The version of an item that does not exist."""

FIRST, LAST = "\x01", "\U0010ffff"
"""Bounds that every sort key lies between."""


class Item(Struct, gc=False):
    partition: str
    sort: str
    data: bytes
    version: int
    """A random positive 63-bit number that its writer chose, so a writer knows its own write."""
    line: str | None = None
    due: int | None = None
    """With `line`: the item waits in that line, for `Table.due` to find from this time on."""
    expires: int | None = None
    """The item may be deleted from this time on. Until it is, reads still return it."""

    @property
    def key(self) -> Key:
        return self.partition, self.sort

    def is_expired(self, now: int) -> bool:
        return self.expires is not None and self.expires <= now


class Group(Struct):
    """Writes that happen together or not at all. No key is both put and deleted."""

    puts: list[Item] = []
    deletes: list[Key] = []
    expect: dict[Key, int] = {}
    """The version that each of these items must have. They need not be among those written."""


class Table(Protocol):
    """Reads are strongly consistent, but for `due`. Any method may raise `Unavailable`."""

    max_keys: int
    """The most distinct keys in one group."""
    max_bytes: int
    """The most data in one group. One item holds up to 390,000 bytes on every back end."""

    def get(self, keys: Sequence[Key]) -> list[Item | None]:
        """One answer for each key, in order."""

    def range(
        self, partition: str, low: str, high: str, limit: int, reverse: bool = False
    ) -> list[Item]:
        """The first `limit` items with low <= sort <= high; fewer only if there are no more."""

    def scan(self) -> Iterator[Item]:
        """Every item, in any order, read a page at a time.

        It is no snapshot, and writing may go on: an item that nobody touches comes exactly once.
        """

    def due(self, line: str, before: int, limit: int) -> list[tuple[int, Key]]:
        """The times and keys of the items in a line with due <= before, earliest first.

        These are candidates: the answer may lag behind the writes.
        """

    def commit(self, groups: Sequence[Group]) -> list[bool]:
        """Store each group whose expectations hold, durably, and say which did."""

    def prune(self, now: int) -> int:
        """Delete a bounded number of expired items, and count them."""

    def close(self) -> None: ...


class Wake(Struct, frozen=True):
    """A hint to look at an item. It may be lost, repeated or late."""

    line: str
    key: Key
    at: int


class Queue(Protocol):
    def send(self, wakes: Sequence[Wake], now: int) -> None:
        """Have each wake reach a worker at its time. May raise `Unavailable`."""

    def listen(self, ring: Callable[[], None]) -> None:
        """Call `ring`, from any thread, whenever this process hears of a wake."""


class Clock(Protocol):
    def now(self) -> int: ...


class SystemClock:
    def now(self) -> int:
        return time.time_ns() // 1_000_000


@dataclass(frozen=True)
class Backend:
    """A table and a queue, and the pace that suits them, in milliseconds."""

    name: str
    """What to call the store in front of people. It holds no secret."""
    table: Table
    queue: Queue
    clock: Clock = field(default_factory=SystemClock)
    """The time that all who share the store go by."""
    shared: bool = False
    """Other machines use it too, so only `up` and a deploy may load job files into it."""
    stage: str = "local"
    """Jobs whose `stages` leave this one out are not loaded."""
    lease: int = 10_000
    """How long a worker may be silent before its tasks are taken from it."""
    grace: int = 10_000
    """How late a slot may be before it counts as missed."""
    longest: int | None = None
    """The longest timeout that its own workers can hold."""
    horizon: int = 0
    """How far ahead wakes are queued."""
    poll: int = 100
    """How often a long-lived worker looks for work that no wake told it of."""
