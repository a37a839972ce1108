"""A worker's one call to the ledger: here are my reports and free processes; what is next?

Each exchange visits every job that has a report or is due, and stores all of it in one commit.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from antline.backends.ports import Key, Wake
from antline.engine import agenda, claims, dependencies, effects, keys, outcomes, topics
from antline.engine.desk import Desk
from antline.engine.records import Head
from antline.engine.worker import own_name
from antline.errors import Unavailable
from antline.ledger import Draft, Ledger, lines
from antline.runner.protocol import Batch, Receipt, Reply, Report

CHORES_AT_ONCE = 200
MAIL_AT_ONCE = 30
"""Packets or signals in one visit, so that they leave room in the smallest group."""
SHUN = 60_000
STEP_ASIDE = 1_000
"""How long a job is left to the workers that know it, so that it hides no others from view."""

log = logging.getLogger("antline")


@dataclass
class Visit:
    """All that one exchange has for one item."""

    key: Key
    reports: dict[int, Report] = field(default_factory=dict)
    packets: list[Key] = field(default_factory=list)
    signals: list[Key] = field(default_factory=list)
    quota: int = 0
    live_only: bool = False


Result = tuple[dict[int, Receipt], list[Batch], bool]
"""Receipts by the number of their report, new work, and whether anything was written."""


class Dispatcher:
    def __init__(
        self,
        ledger: Ledger,
        wakes: Sequence[Wake] | None = None,
        *,
        deadline: int | None = None,
        strict: bool = False,
    ) -> None:
        """Without `wakes`, it finds what is due by itself. With `strict`, faults are raised."""
        backend = ledger.backend
        self.clock = ledger.clock
        self.poll = backend.poll
        self.heartbeat = 5 * backend.poll
        self._ledger = ledger
        self._taker = claims.Taker(own_name(), backend.lease, backend.grace, deadline=deadline)
        self._strict = strict
        self._wakes = [*(wakes or ())]
        self._lines = [lines.CHORE, lines.LIVE, lines.BACKLOG] if wakes is None else []
        self._claimed: list[Batch] = []
        self._is_cut_off = False
        self._pardon = 0
        self._shunned: dict[Key, int] = {}

    @classmethod
    def for_lane(
        cls, ledger: Ledger, lane: str, app: str, jobs: Sequence[str], labels: Sequence[str] = ()
    ) -> "Dispatcher":
        """One that does the chores, and takes work only from one lane of some jobs."""
        dispatcher = cls(ledger, [Wake(lines.LIVE, keys.head(app, job), 0) for job in jobs])
        dispatcher._taker = dispatcher._taker._replace(lane=lane, labels=tuple(labels))
        dispatcher._lines = [lines.CHORE]
        return dispatcher

    @classmethod
    def for_agent(cls, ledger: Ledger, name: str, app: str, labels: Sequence[str]) -> "Dispatcher":
        """One that acts for a remote agent, on its app's jobs for its labels and on no others."""
        dispatcher = cls(ledger)
        dispatcher._taker = dispatcher._taker._replace(name=name, labels=tuple(labels))
        dispatcher._lines = lines.of_labels(app, labels)
        return dispatcher

    def restrict(self, knows: Callable[[Head], bool]) -> None:
        """Take work only from the jobs that this says yes to."""
        self._taker = self._taker._replace(knows=knows)

    def exchange(self, reports: Sequence[Report], free: int, spare: bool = False) -> Reply:
        """`spare` offers one process, when none is free, for live work alone."""
        now = self.clock.now()
        if self._is_cut_off:
            self._pardon = now + self._taker.term // 3
        self._is_cut_off = True  # Until this exchange has gone through.
        visits: dict[Key, Visit] = {}
        room = max(0, free - len(self._claimed))
        again = self._find_due(visits, now, room or int(spare))
        for number, report in enumerate(reports):
            key = keys.head(report.app, report.job)
            visits.setdefault(key, Visit(key)).reports[number] = report
        _share(visits, room, spare and not self._claimed)

        receipts: dict[int, Receipt] = {}
        busy, pending = False, [*visits.values()]
        while pending:
            results = self._ledger.change_all([partial(self._guarded, visit) for visit in pending])
            for visit, (taken, batches, wrote) in zip(pending, results, strict=True):
                receipts |= taken
                self._claimed += batches  # Kept here, in case a later commit raises.
                busy |= wrote
                visit.reports = {n: each for n, each in visit.reports.items() if n not in taken}
            pending = [visit for visit in pending if visit.reports]

        self._is_cut_off = False
        early = [wake for wake in self._wakes if wake.at > now]
        self._wakes = early if self._taker.lane is None else self._wakes
        claimed, self._claimed = self._claimed, []
        idle = not busy and not early
        return Reply(
            [receipts[n] for n in range(len(reports))], claimed, now if busy else again, idle
        )

    def _find_due(self, visits: dict[Key, Visit], now: int, room: int) -> int:
        """Add the visits that are due, the most pressing first. Returns when more will be."""
        backend = self._ledger.backend
        again = now + self.poll
        self._shunned = {key: until for key, until in self._shunned.items() if until > now}
        found = [(wake.at, wake.key) for wake in self._wakes]
        chores = []
        for line in self._lines:
            if line == lines.CHORE:
                chores = backend.table.due(line, again, CHORES_AT_ONCE)
            elif room:
                found += backend.table.due(line, again, room + len(self._shunned))
        consumers: dict[str, Key] = {}
        for time, key in found + chores:
            if time > now:
                again = min(again, time)
            elif key not in self._shunned:
                self._route(visits, key, consumers)
        return again

    def _route(self, visits: dict[Key, Visit], key: Key, consumers: dict[str, Key]) -> None:
        """A packet or a signal is a reason to visit the job that it is for."""
        kind, *names = key[0].split("#")
        target = key
        if kind in ("signal", "offer"):
            target = keys.head(*names)
        elif kind == "packet":
            if key[0] not in consumers:
                address = keys.consumer(*names)
                consumer = self._ledger.read().get(address, topics.Consumer)
                consumers[key[0]] = keys.head(names[0], consumer.job) if consumer else address
            target = consumers[key[0]]
        visit = visits.setdefault(target, Visit(target))
        mail = visit.signals if kind == "signal" else visit.packets
        if kind in ("signal", "packet") and key not in mail and len(mail) < self._mail_at_once:
            mail.append(key)

    @property
    def _mail_at_once(self) -> int:
        return self._ledger.backend.table.max_keys * MAIL_AT_ONCE // 100

    def _guarded(self, visit: Visit, draft: Draft) -> Result:
        """A fault that one item brings out must not stop the others."""
        try:
            receipts, batches = self._visit(visit, draft)
        except Exception as error:
            if self._strict or isinstance(error, Unavailable):
                raise
            log.exception("%s cannot be worked on, and is left alone for a minute.", visit.key)
            draft.discard()
            for key in (visit.key, *visit.packets, *visit.signals):
                self._shunned[key] = draft.now + SHUN
            return dict.fromkeys(visit.reports, Receipt(held=False)), [], False
        return receipts, batches, draft.is_written

    def _visit(self, visit: Visit, draft: Draft) -> tuple[dict[int, Receipt], list[Batch]]:
        kind, _, app = visit.key[0].partition("#")
        taker = self._taker
        if kind == "parcel":
            effects.unpack(draft, visit.key)
        elif kind == "consumer" and draft.get(visit.key, topics.Consumer, guard=True) is None:
            topics.announce(draft, None, visit.packets)
        desk = Desk.open(draft, app, visit.key[1]) if kind == "job" else None
        if desk is None:
            for key in visit.signals:
                draft.delete(key)
            if kind == "job" and taker.labels:
                draft.delete(keys.offer(app, visit.key[1]))
            return dict.fromkeys(visit.reports, Receipt(held=False)), []

        receipts, batches = {}, list[Batch]()
        for number, report in visit.reports.items():
            if (receipt := outcomes.record(desk, report, taker)) is None:
                break
            receipts[number] = receipt
        else:
            if desk.draft.fits(len(visit.signals) * 2 + 10):
                dependencies.receive(desk, visit.signals)
            topics.announce(draft, desk, visit.packets)
            if self._pardon > draft.now:
                outcomes.pardon(desk, self._pardon)
            agenda.catch_up(desk, taker.grace)
            while len(batches) < visit.quota and (
                batch := claims.claim(desk, taker, visit.live_only)
            ):
                batches.append(batch)
            if not taker.knows(desk.head):
                self._shunned[visit.key] = draft.now + STEP_ASIDE
        agenda.save(desk, taker.grace, may_linger=not self._lines)
        return receipts, batches


def _share(visits: dict[Key, Visit], free: int, spare: bool) -> None:
    """Deal the free processes out among the jobs, in their order."""
    jobs = [visit for visit in visits.values() if visit.key[0].startswith("job#")]
    if jobs and not free and spare:
        jobs[0].quota, jobs[0].live_only = 1, True
    for place, visit in enumerate(jobs[:free]):
        visit.quota = free // len(jobs) + (place < free % len(jobs))
