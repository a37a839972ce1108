"""What a worker shows: a line for each task, or for each half second of a job that is busier."""

import sys
import time
from collections import Counter, defaultdict, deque

from typing_extensions import TypedDict

from antline.cli import show
from antline.engine import keys, spans
from antline.engine.desk import Desk
from antline.engine.records import Task
from antline.ledger.draft import decode
from antline.operations import reports
from antline.operations.scope import Scope
from antline.operations.sync import Change
from antline.runner.protocol import Outcome, Report
from antline.runner.run import Run
from antline.text import counted
from antline.timing import instants
from antline.timing.durations import spoken

ONE_BY_ONE = 3
MAX_JOBS = 30
"""With more jobs than this in one refresh, only those with failures are named."""
SLOW = 1_000
ENDINGS = {"permanent": "failed", "later": "delayed"}
CHANGES = {"add": "loaded", "change": "reloaded", "remove": "removed", "error": "error"}

Name = tuple[str, str]
"""An app, and a job of it."""


class Summary(TypedDict):
    completed: int
    failed: int
    """Tasks whose last attempt here failed."""
    invalid: list[str]


class Display:
    def __init__(self, aside: bool) -> None:
        """With `aside`, it writes to standard error, and leaves standard output for JSON."""
        self._stream = sys.stderr if aside else sys.stdout
        self._news: deque[tuple[Name, list[Outcome]]] = deque()
        self._announced: set[str] = set()
        self._completed = 0
        self._failed: dict[str, Name] = {}

    def say(self, text: str) -> None:
        print(text, file=self._stream, flush=True)

    def observe(self, report: Report) -> None:
        """Called on the worker's thread, which must not wait for a terminal."""
        if report.outcomes:
            self._news.append(((report.app, report.job), report.outcomes))

    def loaded(self, changes: list[Change]) -> None:
        for change in changes:
            self._line(CHANGES[change.kind], change.job, change.reason)

    def refresh(self, runs: list[Run]) -> None:
        jobs = defaultdict[Name, list[Outcome]](list)
        for _ in range(len(self._news)):
            name, outcomes = self._news.popleft()
            jobs[name] += outcomes
        for name, outcomes in jobs.items():
            endings = Counter(ENDINGS.get(each.ending, each.ending) for each in outcomes)
            self._completed += endings["completed"]
            for outcome in outcomes:
                if outcome.error:
                    self._failed[outcome.id] = name
                else:
                    self._failed.pop(outcome.id, None)
            if len(jobs) <= MAX_JOBS or endings["completed"] < len(outcomes):
                self._report(name, outcomes, endings)
        if len(jobs) > MAX_JOBS:
            self._line("ran", f"{len(jobs):,} jobs", "")
        slow = {call.id: run.batch for run in runs if (call := run.current) and run.age > SLOW}
        for id in slow.keys() - self._announced:
            self._line("running", slow[id].job, self._when((slow[id].app, slow[id].job), id))
        self._announced = set(slow)

    def summary(self) -> Summary:
        return Summary(completed=self._completed, failed=len(self._failed), invalid=[])

    def farewell(self, summary: Summary) -> None:
        failed = f", {summary['failed']:,} failed" if summary["failed"] else ""
        self.say(f"{counted(summary['completed'], 'task')} completed{failed}.")

    def _report(self, name: Name, outcomes: list[Outcome], endings: Counter[str]) -> None:
        is_busy, state = len(outcomes) > ONE_BY_ONE, self._state(name)
        for outcome in [each for each in outcomes if each.error or not is_busy][:ONE_BY_ONE]:
            took, text = spoken(outcome.finished - outcome.started), outcome.error or outcome.digest
            detail = f"{self._when(name, outcome.id)}  {took}  {show.line(text)[:200]}"
            self._line(ENDINGS.get(outcome.ending, outcome.ending), self._label(name), detail)
        if is_busy:
            counts = ", ".join(f"{number:,} {word}" for word, number in endings.items() if number)
            self._line("ran", self._label(name), f"{counts}  {state}")
        elif state:
            self._line("", self._label(name), state)

    def _line(self, word: str, job: str, detail: str) -> None:
        clock = show.paint(time.strftime("%H:%M:%S"), show.DIM)
        label = show.status(word) + " " * (9 - len(word))
        self.say(f"{clock} {label} {job}  {show.plain(detail)}".rstrip())

    def _label(self, name: Name) -> str:
        return name[1] if name[0] == "default" else "/".join(name)

    def _when(self, name: Name, task: str) -> str:
        return instants.iso_second(keys.time_of(task))

    def _state(self, name: Name) -> str:
        return ""


class LedgerDisplay(Display):
    """With the ledger at hand, it adds the jobs' zones, their progress and their faults."""

    def __init__(self, scope: Scope, aside: bool) -> None:
        super().__init__(aside)
        self._scope = scope

    def introduce(self) -> None:
        jobs = reports.list_jobs(self._scope)
        states = Counter(job["state"] for job in jobs)
        counts = ", ".join(f"{number:,} {show.status(state)}" for state, number in states.items())
        self.say(f"Jobs: {counts or 'none'}")
        for job in jobs:
            if job["state"] == "error":
                self._line("error", job["name"], job["reason"] or "")

    def summary(self) -> Summary:
        invalid = [head.name for head in self._scope.heads() if head.error]
        # A batch of messages that was split has not failed: its halves answer for it.
        draft = self._scope.ledger.read()
        items = draft.items([(keys.tasks(*name), id) for id, name in self._failed.items()])
        split = sum(decode(item, Task).status == "skipped" for item in items if item)
        return Summary(completed=self._completed, failed=len(self._failed) - split, invalid=invalid)

    def _open(self, name: Name) -> Desk:
        return Scope(self._scope.ledger, name[0], self._scope.actor).look(name[1])

    def _when(self, name: Name, task: str) -> str:
        job = self._open(name).job
        return ("up to " if job.window else "") + spans.when(job, keys.time_of(task))

    def _state(self, name: Name) -> str:
        """Why it has stopped, or how far it is through its first backfill or its backlog."""
        desk = self._open(name)
        job, head = desk.job, desk.head
        lane = next((lane for lane in head.lanes.values() if lane.backfill), head.live)
        if head.pause or lane.cursor is None or job.grid is None:
            return head.pause.reason if head.pause else ""
        start, end = head.origin, spans.horizon(job, desk.now)
        if lane.backfill:
            start, end = lane.backfill.start, lane.backfill.end
        if (left := spans.count(job, lane.cursor, end)) < 2:
            return ""
        return f"{show.bar((lane.cursor - start) / (end - start))}  {left:,} to go"
