"""How a job's tasks have been doing: duration, throughput and lateness, in buckets of time."""

from itertools import islice, pairwise
from statistics import median_low
from typing import NamedTuple

from antline.engine import spans
from antline.engine.desk import Desk
from antline.engine.records import LIVE, Span, Task
from antline.operations import reports
from antline.timing.durations import Duration
from antline.timing.grid import Interval

SAMPLE = 600
"""Only so many of the latest tasks are read, however long the history."""
MOST_BUCKETS = 60
LENGTHS = ("1s", "5s", "15s", "1m", "5m", "15m", "1h", "3h", "6h", "12h", "1d", "1w", "1mo", "12mo")


class Spread(NamedTuple):
    median: int
    most: int


class Bucket(NamedTuple):
    start: int
    tasks: int
    items: int
    """The sum of the counts that its tasks returned."""
    duration: Spread | None
    lateness: Spread | None


class Trend(NamedTuple):
    length: Duration
    buckets: list[Bucket]
    whole: Bucket


def measure(desk: Desk, span: Span | None = None) -> Trend | None:
    """Of the latest tasks that ran, in a span or at all. Each counts at its own slot or window."""
    low, high = reports.ids_between(desk, *(span or (None, None)))
    latest = islice(reports.history(desk, low, high), SAMPLE)
    tasks = [task for task in latest if task.log and task.log[-1].finished is not None]
    if not tasks:
        return None
    first, last = min(task.span[0] for task in tasks), max(task.span[0] for task in tasks)
    between_tasks = (last - first) // len(tasks)
    for length in map(Duration.parse, LENGTHS):
        if length.ms * MOST_BUCKETS > last - first and length.ms * 1.5 >= between_tasks:
            break
    grid = Interval(length, desk.job.zone)
    edges = [grid.before(first)]
    while edges[-1] <= last:
        edges.append(grid.after(edges[-1]))
    groups: dict[int, list[Task]] = {start: [] for start, _ in pairwise(edges)}
    for task in tasks:
        groups[grid.before(task.span[0])].append(task)
    buckets = [_bucket(desk, start, group) for start, group in groups.items()]
    return Trend(length, buckets, _bucket(desk, first, tasks))


def _bucket(desk: Desk, start: int, tasks: list[Task]) -> Bucket:
    attempts = [task.log[-1] for task in tasks]
    return Bucket(
        start,
        sum(task.status == "completed" for task in tasks),
        sum(task.count for task in tasks),
        _spread([(each.finished or each.started) - each.started for each in attempts]),
        _spread([late for task in tasks if (late := _lateness(desk, task)) is not None]),
    )


def _lateness(desk: Desk, task: Task) -> int | None:
    """A backfill or a retry is late on purpose, and says nothing of the scheduler."""
    if task.lane != LIVE or task.log[0].number != 1 or desk.job.grid is None:
        return None
    return max(0, task.log[0].started - spans.due(desk.job, task.span))


def _spread(values: list[int]) -> Spread | None:
    return Spread(median_low(values), max(values)) if values else None
