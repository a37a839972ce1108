"""An app's state in Prometheus's text format, from the heads alone."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from antline.engine import coverage
from antline.engine.records import Head
from antline.operations import notifications, overview, reports
from antline.operations.overview import Condition
from antline.operations.scope import Scope
from antline.operations.views import State

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
MAX_JOBS = 500
"""That get series of their own. Those in trouble come first, so that an alert can name them."""
MAX_NOTIFICATIONS = 100
OUTCOMES = tuple(reports.LETTERS.values())
LOADS = ("running", "waiting", "failed")

FAMILIES = {
    "jobs": "Jobs, by state.",
    "jobs_in_trouble": "Jobs that are broken, failing, overdue or late, or that have a gap.",
    "jobs_omitted": "Jobs that have no series of their own.",
    "running": "Leases that workers hold.",
    "waiting": "Tasks that wait for a retry or for their turn.",
    "failed": "Failed tasks that nobody has retried or cleared.",
    "lag_seconds": "The greatest lag of any job.",
    "notifications_stuck": f"Failed or unknown notifications, up to {MAX_NOTIFICATIONS}.",
    "job_in_trouble": "1 while the job is broken, failing, overdue or late, or has a gap.",
    "job_paused": "1 while the job is paused.",
    "job_running": "The job's leases.",
    "job_waiting": "The job's tasks that wait for a retry or for their turn.",
    "job_failed": "The job's failed tasks that nobody has retried or cleared.",
    "job_lag_seconds": "How long the job's oldest unfinished live work has waited.",
    "job_watermark_timestamp_seconds": "Every window before this time is completed or waived.",
    "job_tasks_total": "The job's finished tasks, by status.",
    "job_items_total": "The sum of the counts that the job's tasks returned.",
}

Sample = tuple[str, dict[str, str], float]


def exposition(scope: Scope) -> str:
    lines: dict[str, list[str]] = {name: [] for name in FAMILIES}
    for name, labels, value in _samples(scope):
        lines[name].append(f"antline_{name}{{{_labels({'app': scope.app} | labels)}}} {value}\n")
    return "".join(
        f"# HELP antline_{name} {FAMILIES[name]}\n"
        f"# TYPE antline_{name} {'counter' if name.endswith('_total') else 'gauge'}\n"
        + "".join(samples)
        for name, samples in lines.items()
    )


def _samples(scope: Scope) -> Iterator[Sample]:
    now, grace = scope.ledger.clock.now(), scope.ledger.backend.grace
    states, load = Counter[str](), Counter(dict.fromkeys(LOADS, 0))
    troubled, sound = list[tuple[Head, Condition]](), list[tuple[Head, Condition]]()
    in_trouble = lag = 0
    # In one pass that keeps few heads: holding them all doubles the time, in garbage collection.
    for head in scope.jobs():
        condition = overview.condition(head, now, grace)
        states[reports.state_of(head, now)] += 1
        for kind, amount in zip(LOADS, _load(head), strict=True):
            load[kind] += amount
        in_trouble, lag = in_trouble + bool(condition.trouble), max(lag, condition.lag)
        if len(shown := troubled if condition.trouble else sound) < MAX_JOBS:
            shown.append((head, condition))

    yield from (("jobs", {"state": state}, states[state]) for state in get_args(State))
    yield "jobs_in_trouble", {}, in_trouble
    yield "jobs_omitted", {}, max(0, states.total() - MAX_JOBS)
    yield from ((kind, {}, amount) for kind, amount in load.items())
    yield "lag_seconds", {}, lag / 1000
    stuck = notifications.page(scope, ("failed", "unknown"), limit=MAX_NOTIFICATIONS)
    yield "notifications_stuck", {}, len(stuck["items"])

    for head, condition in (troubled + sound)[:MAX_JOBS]:
        # Not `job`, which is Prometheus's own label for a target.
        name = {"name": head.name}
        yield "job_in_trouble", name, int(bool(condition.trouble))
        yield "job_paused", name, int(reports.state_of(head, now) == "paused")
        yield from (
            (f"job_{kind}", name, value) for kind, value in zip(LOADS, _load(head), strict=True)
        )
        yield "job_lag_seconds", name, condition.lag / 1000
        if head.trigger == "window" and (watermark := coverage.watermark(head)) is not None:
            yield "job_watermark_timestamp_seconds", name, watermark / 1000
        for status in OUTCOMES:
            yield "job_tasks_total", name | {"status": status}, head.totals.get(status, 0)
        yield "job_items_total", name, head.totals.get("count", 0)


def _load(head: Head) -> tuple[int, int, int]:
    return len(head.leases), head.waiting, head.failed


def _labels(labels: dict[str, str]) -> str:
    return ",".join(f'{name}="{_escape(value)}"' for name, value in labels.items())


def _escape(value: str) -> str:
    """A broken file is listed under its path, which may hold anything."""
    return value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
