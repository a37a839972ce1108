"""`verify` and `why`: every slot accounted for, from coverage, which outlives the tasks."""

from collections.abc import Iterator
from itertools import islice

from typing_extensions import TypedDict

from antline.engine import coverage, dependencies, keys, slots, spans
from antline.engine.desk import Desk
from antline.engine.records import LIVE, SETTLED, WAITING, Mark, Need, Span, Standing, Task
from antline.errors import Refused
from antline.operations import reports
from antline.operations.scope import Scope
from antline.timing.instants import iso

NEARBY = 200
"""How many tasks `why` looks through for the one that holds its moment."""


class Stretch(TypedDict):
    start: str
    end: str
    status: Standing
    reason: str
    tasks: int


class Verdict(TypedDict):
    job: str
    start: str
    end: str
    complete: bool
    watermark: str | None
    completed: int
    gaps: list[Stretch]
    waived: list[Stretch]
    """What did not run and needs nothing: waivers, and days off."""


class Answer(TypedDict):
    status: str
    reason: str
    task: str | None


def verify(scope: Scope, job: str, start: str | None = None, end: str | None = None) -> Verdict:
    """By default, of everything from the job's start that has fallen due."""
    desk = scope.look(job)
    spec = desk.job
    if spec.grid is None:
        raise Refused(f"{spec.name} has no slots or windows. See: antline tasks {spec.name}")
    low = desk.head.origin if start is None else desk.moment(start)
    high = max(low, spans.horizon(spec, desk.now)) if end is None else desk.moment(end)
    if start is not None and end is not None:
        desk.between(start, end)
    if spec.ends is not None:
        high = min(high, spec.ends + bool(spec.schedule))
    if spec.schedule and not spans.count(spec, high, second := high + -high % 1000):
        high = second
    high = max(low, high)
    completed, gaps, waived = 0, list[Stretch](), list[Stretch]()
    for mark in standings(desk, low, high):
        number = spans.count(spec, mark.start, mark.end)
        if mark.standing == "completed":
            completed += number
        elif number or mark.standing not in ("waiting", "outside"):
            stretch = Stretch(
                start=iso(mark.start),
                end=iso(mark.end),
                status=mark.standing,
                reason=_reason(mark),
                tasks=number,
            )
            (waived if mark.standing in SETTLED else gaps).append(stretch)
    return Verdict(
        job=spec.name,
        start=iso(low),
        end=iso(high),
        complete=not gaps,
        watermark=reports.maybe_iso(coverage.watermark(desk.head)),
        completed=completed,
        gaps=gaps,
        waived=waived,
    )


def standings(desk: Desk, low: int, high: int) -> Iterator[Mark]:
    """The coverage, with a reason for what is still waiting."""
    horizon = spans.horizon(desk.job, desk.now)
    for mark in coverage.survey(desk, low, high):
        if mark.standing != "waiting":
            yield mark
            continue
        if mark.start < horizon:
            span = spans.first(desk.job, mark.start) or (mark.start, mark.end)
            yield Mark(mark.start, min(mark.end, horizon), *_why_unstarted(desk, span))
        if mark.end > horizon:
            yield Mark(max(mark.start, horizon), mark.end, "waiting", "It is not due yet.")


def why(scope: Scope, job: str, time: str) -> Answer:
    desk = scope.look(job)
    if desk.head.version is None:
        return Answer(status="error", reason=desk.head.error or "", task=None)
    spec, moment = desk.job, desk.moment(time)
    if spec.grid is None:
        latest = next(reports.history(desk, high=keys.first_id(moment + 1)), None)
        if latest:
            return _of_task(desk, latest)
        return _answer("none", "It runs only for messages or by hand, and had not run by then.")
    if spec.ends is not None and moment >= spec.ends + bool(spec.schedule):
        return _answer("none", f"It is after the job's end, {spans.when(spec, spec.ends)}.")

    span = spans.containing(spec, moment)
    is_gridless = span is None or (spec.schedule and span[0] < desk.head.origin <= moment)
    point = moment if spec.window or span is None or is_gridless else span[0]
    mark = next(coverage.survey(desk, point, point + 1))
    task = _task_at(desk, moment)
    if task and mark.standing in (task.status, "running"):
        return _of_task(desk, task)
    if mark.standing == "outside":
        start = spans.when(spec, desk.head.origin)
        return _answer("none", f"It is before the job's start, {start}. A backfill can run it.")
    if span is None or is_gridless:
        return _answer("none", f"It had no slot from its start up to {spans.when(spec, moment)}.")

    subject = (
        f"The window {spans.between(spec, span)}"
        if spec.window
        else f"The run of {spans.when(spec, span[0])}"
    )
    if spec.schedule and span[0] != moment:
        subject = f"There is no slot at {spans.when(spec, moment)}. {subject}, the last before it,"
    if mark.standing == "waiting" and spans.due(spec, span) > desk.now:
        return _answer("upcoming", f"{subject} {_forecast(desk, span)}")
    if mark.standing == "waiting":
        mark = Mark(*span, *_why_unstarted(desk, span))
    status = "skipped" if mark.standing == "off" else mark.standing
    return _answer(status, f"{subject} {VERBS[status]}. {mark.reason}".strip(), task)


def latest(scope: Scope, job: str) -> str:
    """What became of the job's latest task, in words."""
    desk = scope.look(job)
    task = next(reports.history(desk), None)
    return _of_task(desk, task)["reason"] if task else ""


VERBS: dict[str, str] = {
    "ready": "is waiting",
    "waiting": "is waiting",
    "delayed": "is waiting",
    "running": "is running",
    "completed": "completed",
    "failed": "failed",
    "timeout": "timed out",
    "cancelled": "was cancelled",
    "skipped": "was skipped",
    "waived": "was waived",
}


def _answer(status: str, reason: str, task: Task | None = None) -> Answer:
    return Answer(status=status, reason=reason, task=task.id if task else None)


def _reason(mark: Mark) -> str:
    return (
        f"It {VERBS[mark.standing]}: {mark.reason}"
        if mark.standing in ("failed", "timeout")
        else mark.reason
    )


def _of_task(desk: Desk, task: Task) -> Answer:
    job = desk.job
    subject = spans.describe(job, task)
    if task.slots > 1:
        subject = f"Each of the {task.slots:,} slots from {spans.between(job, task.span)}"
    words = [f"{subject} {VERBS[task.status]}"]
    if task.status == "delayed":
        words.append(f"until {spans.when(job, task.due)}")
    elif task.log and (finished := task.log[-1].finished) and task.status != "ready":
        words.append(f"at {spans.when(job, finished)}")
    if task.attempts > 1:
        words.append(f"after {task.attempts} attempts")
    hold = desk.head.pause or (desk.head.freeze if desk.head.is_frozen else None)
    held = hold.reason if hold and task.status in WAITING else None
    details = filter(None, (task.reason, task.error, held))
    return _answer(task.status, " ".join([" ".join(words) + ".", *details]), task)


def _task_at(desk: Desk, moment: int) -> Task | None:
    """The task made last among those that hold the moment."""
    grid = desk.job.grid
    assert grid
    if desk.job.window:  # Its time is its end, so it comes after the moment.
        edge = (desk.job.catchup_grid or grid).after(moment)
        assert edge is not None
        found = reports.history(desk, keys.first_id(moment + 1), keys.first_id(edge + 1))
    else:
        found = islice(reports.history(desk, high=keys.first_id(moment + 1)), NEARBY)
    holders = (task for task in found if task.span[0] <= moment < task.span[1])
    return max(holders, key=lambda task: task.id[-12:], default=None)


def _why_unstarted(desk: Desk, span: Span) -> tuple[Standing, str]:
    """Why a slot or window that is due is still ahead of the cursor."""
    head, job = desk.head, desk.job
    if head.stopped:
        return "waiting", f"The job cannot run. {head.stopped}"
    if head.pause and head.pause.lasts(span[0] if job.schedule else desk.now):
        return "skipped" if job.schedule else "waiting", head.pause.reason
    if hold := head.freeze or slots.find_hold(desk):
        return "waiting", hold.reason
    for name in job.after:
        upstream = Desk.open(desk.draft, head.app, name)
        need = Need((keys.EPOCH, span[job.trigger == "window"]))
        if found := dependencies.obstacle(upstream, name, need):
            return "waiting", found.reason
    if any(lease.lane == LIVE for lease in head.leases.values()):
        return "waiting", "It waits for its turn behind earlier tasks."
    if job.agent:
        return "waiting", f"No agent with the label {job.agent} has taken it yet."
    return "waiting", "No worker has taken it yet. Is `antline up` or the deployment running?"


def _forecast(desk: Desk, span: Span) -> str:
    head, job = desk.head, desk.job
    due = spans.due(job, span)
    fate = "will be skipped." if job.schedule else "will wait."
    if head.stopped:
        return f"will not run. {head.stopped}"
    if head.pause and head.pause.lasts(due):
        return f"{fate} {head.pause.reason}"
    if day_off := spans.day_off(job, span[0] if job.schedule else due):
        return f"{fate} {day_off}"
    if head.freeze:
        return f"will wait. {head.freeze.reason}"
    if job.quiet and (until := job.quiet.until(due, job.zone)):
        return f"will wait out the quiet hours, until {spans.when(job, until)}."
    after = f", after {' and '.join(job.after)}" if job.after else ""
    return f"falls due at {spans.when(job, due)}{after}."
