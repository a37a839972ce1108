"""Operations on tasks: run by hand, retry and cancel."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from antline.engine import filing, queues, spans, transitions
from antline.engine.desk import Desk
from antline.engine.records import BY_HAND, LIVE, OPEN, WAITING, Span, Task
from antline.errors import Invalid, NotFound, Refused
from antline.operations.scope import Scope
from antline.runner.protocol import MAX_INPUT, to_json

if TYPE_CHECKING:
    from antline.spec.job import Job

MAX_REPLAY = 5_000_000
"""Slots or windows in one backfill, or one seek back."""
AT_ONCE = 500


def run(
    scope: Scope, job: str, input: object = None, time: str | None = None, deliver: bool = True
) -> str:
    """Queue a task that starts even while the job is paused, and give its id."""
    payload = to_json(input, "input", MAX_INPUT)

    def change(desk: Desk) -> str:
        spec = runnable(desk)
        moment = desk.now // 1000 * 1000 if time is None else desk.moment(time)
        span = moment, moment
        if spec.window and spec.grid:
            moment = spans.horizon(spec, desk.now) - 1 if time is None else moment
            edge = spans.edge(spec, moment)
            span = spans.first(spec, edge) or (edge, spans.next_edge(spec, edge + 1))
        elif time and (slot := spans.containing(spec, moment)) and slot[0] == moment:
            span = slot
        task = desk.new_task(spec.trigger, BY_HAND, span)
        task.input, task.silent, task.due = payload, not deliver, desk.now
        task.messages = [] if spec.topic else None
        filing.file(desk, task)
        return task.id

    return scope.edit(job, "run", change, creates=True)


def retry(scope: Scope, job: str, ids: Sequence[str] = (), failed: bool = False) -> list[str]:
    """Run tasks again under their own ids: those named, or all whose failure still stands."""
    if bool(ids) == failed:
        raise Invalid("Name the tasks to retry, or give --failed for all that failed.")
    desk = scope.look(job)
    runnable(desk)
    for task in find(desk, ids):
        if objection := _why_not_retry(desk, task):
            raise Refused(f"The task {task.id} {objection}")
    if failed:
        ids = sorted(id for id, _ in filing.failures(desk))

    def revive(desk: Desk, task: Task) -> bool:
        if _why_not_retry(desk, task):
            return False
        if failed and filing.is_repaired(desk, task):
            filing.dismiss(desk, task)
            return False
        filing.unfile(desk, task)
        task.lane = BY_HAND if task.lane == BY_HAND else LIVE
        transitions.revive(task, desk.now, f"Retried by {scope.actor}.")
        filing.file(desk, task)
        return True

    return each(scope, job, "retry", [id.lower() for id in ids], revive)


def cancel(scope: Scope, job: str, ids: Sequence[str] = ()) -> list[str]:
    """Cancel the tasks named, or else all that are running or waiting."""
    desk = scope.look(job)
    for task in find(desk, ids):
        if task.status not in OPEN:
            raise Refused(f"The task {task.id} is over: its status is {task.status}.")
    named = {id.lower() for id in ids}
    reason = f"Cancelled by {scope.actor}."
    return cancel_where(scope, job, reason, lambda task: not named or task.id in named)


def cancel_where(scope: Scope, job: str, reason: str, wanted: Callable[[Task], bool]) -> list[str]:
    """A waiting task is cancelled here. A leased one is, once its worker has stopped it."""
    desk = scope.look(job)
    ids = [id for lease in desk.head.leases.values() for id in lease.tasks]
    ids += [id for lane in desk.head.lanes for _, id in queues.entries(desk, lane)]

    def stop(desk: Desk, task: Task) -> bool:
        if not wanted(task):
            return False
        if lease := desk.lease_of(task.id):
            lease.cancelled[task.id] = reason
        elif task.status in WAITING:
            filing.unfile(desk, task)
            task.status, task.reason = "cancelled", reason
            filing.file(desk, task)
        else:
            return False
        return True

    return each(scope, job, "cancel", ids, stop)


def find(desk: Desk, ids: Sequence[str]) -> list[Task]:
    ids = [id.strip().lower()[:100] or "?" for id in ids]
    found = desk.current(ids)
    if missing := next((id for id in ids if id not in found), None):
        name = desk.head.name
        raise NotFound(f"{name} has no task {missing!r}. `antline tasks {name}` lists them.")
    return [found[id] for id in ids]


def runnable(desk: Desk) -> "Job":
    if reason := desk.head.stopped:
        raise Refused(f"{desk.head.name} cannot run. {reason}")
    return desk.job


def whole_span(desk: Desk, start: str, end: str) -> Span:
    """The whole slots or windows that a range touches, as far as they are past."""
    job = desk.job
    if job.grid is None:
        raise Refused(f"{job.name} has no slots or windows. To run it: antline run {job.name}")
    low, high = desk.between(start, end)
    horizon = spans.horizon(job, desk.now)
    if job.window:
        low = spans.edge(job, low)
        # A window that ended before the job began, and waits out its offset, has no other way.
        horizon = max(horizon, min(desk.head.origin, spans.edge(job, desk.now)))
    high = min(high, horizon)
    if low >= high:
        raise Refused(f"Nothing from {spans.when(job, low)} on has fallen due. Give a past range.")
    high = spans.next_edge(job, high)
    return low, min(high, horizon) if job.window else high


def check_size(job: "Job", span: Span) -> int:
    number = spans.count(job, *span)
    if number > MAX_REPLAY:
        raise Invalid(
            f"{spans.between(job, span)} is {number:,} tasks of {job.name}, and the limit is "
            f"{MAX_REPLAY:,} at a time. Check the years, or go in parts."
        )
    return number


def _why_not_retry(desk: Desk, task: Task) -> str | None:
    if task.status == "running" or desk.lease_of(task.id):
        return "is running. Wait for it, or cancel it."
    if task.status == "completed" or task.slots > 1:
        return f"is {task.status}. To run its time again: antline backfill {desk.head.name}"
    if task.trigger == "topic" and task.messages is None:
        return "has no messages left. Retry the tasks that took them."
    return None


def each(
    scope: Scope, job: str, action: str, ids: list[str], change: Callable[[Desk, Task], bool]
) -> list[str]:
    """Change tasks, as many to a commit as fit, and list those that changed."""

    def step(desk: Desk) -> tuple[int, list[str]]:
        chunk = ids[position : position + AT_ONCE]
        tasks, changed = desk.current(chunk), list[str]()
        for number, id in enumerate(chunk):
            if number and not desk.has_room():
                return number, changed
            if id in tasks and change(desk, tasks[id]):
                changed.append(id)
        return len(chunk), changed

    ids, position, changed = [*dict.fromkeys(ids)], 0, list[str]()
    while position < len(ids):
        number, more = scope.edit(job, None if changed else action, step)
        position += number
        changed += more
    return changed
