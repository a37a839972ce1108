"""A draft: writes that will commit as one group, and reads that already see them."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

from msgspec import json

from antline.backends.ports import ABSENT, FIRST, LAST, Group, Item, Key, Table, Wake

Record = TypeVar("Record")

MAX_PAGE = 1_000

_encode = json.Encoder().encode
# Not the module's own generator, which a handler under test may seed.
_versions = random.SystemRandom()


@cache
def _decoder(kind: type[Any]) -> json.Decoder[Any]:
    return json.Decoder(kind)


def decode(item: Item, kind: type[Record]) -> Record:
    record: Record = _decoder(kind).decode(item.data)  # type: ignore[arg-type]
    return record


class Draft:
    """One decision, at one moment. A draft that is never committed is a plain reader."""

    def __init__(self, table: Table, now: int) -> None:
        self.now = now
        self.wakes: dict[Key, Wake] = {}
        self.needs_unfrozen = False
        """It guards a head that is not frozen. A sealed ledger has none, so it needs no check."""
        self.max_keys = table.max_keys
        self._table = table
        self._writes: defaultdict[str, dict[str, Item | None]] = defaultdict(dict)
        self._expect: dict[Key, int] = {}
        self._version = _versions.getrandbits(62) + 1
        self._keys_left = table.max_keys
        self._bytes_left = table.max_bytes

    @property
    def is_written(self) -> bool:
        return any(self._writes.values())

    def fits(self, keys: int, size: int = 0) -> bool:
        """Whether the group has room for this much more."""
        return keys <= self._keys_left and size <= self._bytes_left

    def items(self, keys: Sequence[Key]) -> list[Item | None]:
        writes = self._writes
        return [
            writes[partition].get(sort, item)
            for (partition, sort), item in zip(keys, self._table.get(keys), strict=True)
        ]

    def get(self, key: Key, kind: type[Record], *, guard: bool = False) -> Record | None:
        """Read a record. With `guard`, the draft commits only if nobody changes it meanwhile."""
        (item,) = self.items([key])
        if guard:
            self.guard(key, item)
        return None if item is None else decode(item, kind)

    def guard(self, key: Key, item: Item | None) -> None:
        """Commit only if the key still holds this item, or still holds none."""
        if key[1] not in self._writes[key[0]] and key not in self._expect:
            self._expect[key] = item.version if item else ABSENT
            self._keys_left -= 1

    def scan(
        self,
        partition: str,
        low: str = FIRST,
        high: str = LAST,
        *,
        reverse: bool = False,
        page: int = 16,
    ) -> Iterator[Item]:
        """The items with low <= sort <= high, read in growing pages as they are asked for."""
        edge = None
        while True:
            stored = self._table.range(partition, low, high, page + 1, reverse)
            more = len(stored) > page
            first, last = low, high
            if more and reverse:
                first = high = stored[-1].sort
            elif more:
                last = low = stored[-1].sort
            merged: dict[str, Item | None] = {item.sort: item for item in stored}
            merged |= {s: i for s, i in self._writes[partition].items() if first <= s <= last}
            for sort in sorted(merged, reverse=reverse):
                if sort != edge and (item := merged[sort]):
                    yield item
            if not more:
                return
            edge = stored[-1].sort
            page = min(page * 4, MAX_PAGE)

    def put(
        self,
        key: Key,
        record: object,
        *,
        line: str | None = None,
        due: int | None = None,
        expires: int | None = None,
        wake: bool = True,
    ) -> None:
        """Write a record. One that is put in a line also wakes a worker, unless told not to."""
        data = _encode(record)
        self._bytes_left -= len(data)
        self._write(key, Item(key[0], key[1], data, self._version, line, due, expires))
        if wake and line and due is not None:
            self.wakes[key] = Wake(line, key, due)

    def delete(self, key: Key) -> None:
        self._write(key, None)
        self.wakes.pop(key, None)

    def discard(self) -> None:
        self._writes.clear()
        self.wakes.clear()

    def group(self) -> Group | None:
        """What to commit, if anything was written."""
        group = Group(expect=self._expect)
        for partition, writes in self._writes.items():
            group.puts += filter(None, writes.values())
            group.deletes += [(partition, sort) for sort, item in writes.items() if item is None]
        return group if group.puts or group.deletes else None

    def _write(self, key: Key, item: Item | None) -> None:
        writes = self._writes[key[0]]
        if key[1] not in writes and key not in self._expect:
            self._keys_left -= 1
        writes[key[1]] = item
