"""One pass over a ledger: its digest, its counts, and what keeps it from being migrated.

The digest is a sum of hashes, so it depends neither on the store nor on the order of the items.
Records are read as plain JSON, since their format may be an older one.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import Any

from msgspec import json
from typing_extensions import TypedDict

from antline.backends.ports import Item
from antline.chat.entry import STUCK, WAITING
from antline.chat.head import HEADS
from antline.engine import keys
from antline.ledger.identity import IDENTITY
from antline.ledger.mode import Mode
from antline.timing.instants import DAY

STEADY = 7 * DAY
"""How long a frozen ledger keeps its digest. History that expires sooner is left out of it."""
LOCAL_KEYS = (IDENTITY, keys.TICK, ("ledger", "release"))
LOCAL_KINDS = ("loaded", "worker")
"""These describe the programs around one store, and mean nothing in another."""
HINTS = ("inbox", "next", "due")
"""What a head says about when to look at it. A delayed message changes that even in a freeze."""


class Report(TypedDict):
    ready: bool
    digest: str
    counts: dict[str, int]
    """Items, by their kind."""
    block_reasons: list[str]
    done: bool


def kind_of(item: Item) -> str:
    """The part of its partition that holds no name of a user's."""
    return "/".join(item.partition.partition("#")[0].split("/")[:2])


def is_carried(item: Item, now: int) -> bool:
    return not (item.is_expired(now) or item.key in LOCAL_KEYS or kind_of(item) in LOCAL_KINDS)


class Census:
    def __init__(self, id: str, mode: Mode, now: int) -> None:
        self.counts = Counter[str]()
        self.open = Counter[str]()
        """Tasks that are `running`, notifications by their state, and jobs that are `unfrozen`."""
        self.checksum = 0
        """Of all that a copy must hold, byte for byte, if it is read back within a day."""
        self._id, self._mode, self._now, self._sum = id, mode, now, 0
        since = mode.whole.since if mode.whole else now
        self._horizon = since + (max(0, now - since) // STEADY + 1) * STEADY

    @property
    def digest(self) -> str:
        return blake2b(f"{self._id} {self._sum}".encode(), digest_size=16).hexdigest()

    def take(self, items: Iterable[Item]) -> "Census":
        for _ in self.passing(items):
            pass
        return self

    def passing(self, items: Iterable[Item]) -> Iterator[Item]:
        """Count the items that a copy would carry, and hand them on."""
        for item in items:
            if is_carried(item, self._now):
                self._add(item)
                yield item

    def objections(self) -> list[str]:
        whole, found = self._mode.whole, list[str]()
        if whole is None or whole.intake:
            found.append("The ledger is not frozen. Run: antline freeze")
        elif self.open["unfrozen"]:
            found.append("Some jobs are not frozen, as a freeze was cut short. Run: antline freeze")
        for state, what, fix in (
            ("running", "Tasks", "Wait for them: antline drain"),
            ("starting", "Notifications", "Wait for them: antline drain"),
            ("unknown", "Notifications", "Settle each that this lists: antline outbox"),
        ):
            if self.open[state]:
                found.append(f"{what} that are {state}: {self.open[state]:,}. {fix}")
        return found

    def report(self, reasons: list[str], done: bool = False) -> Report:
        counts = dict(sorted(self.counts.items()))
        return Report(
            ready=not reasons, digest=self.digest, counts=counts, block_reasons=reasons, done=done
        )

    def _add(self, item: Item) -> None:
        kind, data = kind_of(item), item.data
        self.counts[kind] += 1
        if not item.is_expired(self._now + DAY):
            self.checksum += _hash((item.key, item.expires, item.line, item.due), data)
        if kind == "job":
            data = self._add_head(json.decode(data))
        elif kind in (WAITING, STUCK):
            self.open[json.decode(data).get("state", "prepared")] += 1
        # A channel's head is its pace, and its permit shows in the notices that are `starting`.
        if kind != HEADS and not item.is_expired(self._horizon):
            self._sum += _hash((item.key, item.expires), data)

    def _add_head(self, head: dict[str, Any]) -> bytes:
        freeze = head.get("freeze")
        self.open["unfrozen"] += not freeze or freeze.get("intake", False)
        self.open["running"] += sum(len(each["tasks"]) for each in head.get("leases", {}).values())
        return json.encode({name: value for name, value in head.items() if name not in HINTS})


def _hash(about: object, data: bytes) -> int:
    return int.from_bytes(blake2b(json.encode(about) + data, digest_size=32).digest())
