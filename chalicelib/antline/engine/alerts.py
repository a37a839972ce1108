"""What a job says in chat: digests, and alerts that come once and are followed by an all-clear."""

from antline.chat import outbox
from antline.engine import bell, coverage, effects, spans
from antline.engine.desk import Desk
from antline.engine.records import BY_HAND, FAILED, LIVE, Backfill, Hold, Task
from antline.ledger.notice import Notice
from antline.runner.protocol import Outcome
from antline.timing.durations import spoken

STEADY = 3_600_000
FLAPS = 3
"""So many failure alerts within `STEADY` are flapping. Then only as long a calm is a recovery."""


def on_attempt(desk: Desk, task: Task, outcome: Outcome) -> None:
    """Pause a job whose live attempts keep failing."""
    head, job = desk.head, desk.job
    if task.lane != LIVE or outcome.ending in ("later", "cancelled", "interrupted"):
        return
    head.health.errors = 0 if outcome.ending == "completed" else head.health.errors + 1
    if job.max_errors and head.health.errors >= job.max_errors and not head.pause:
        reason = f"Paused after {head.health.errors} failed attempts in a row (max_errors)."
        head.pause = Hold(reason, desk.now, by_errors=True)
        last = f"{spans.describe(job, task)} failed with: {outcome.error}"
        _alert(desk, "paused", f"{reason}\n{last}\nOnce it is fixed: {_command(desk, 'resume')}")


def on_task(desk: Desk, task: Task) -> None:
    """Speak of a task that has completed or failed. A backfill's wait for its summary."""
    job, health = desk.job, desk.head.health
    failed = task.status in FAILED
    if failed:
        health.failed_at = desk.now
    else:
        health.completed_at = desk.now
        if "overdue" in health.alarms:
            health.clear("overdue")
            _alert(desk, "recovered", f"{spans.describe(job, task)} completed.")
    if task.silent or task.lane not in (LIVE, BY_HAND):
        return
    health.failures = health.failures + 1 if failed else 0
    if desk.head.reminder:
        if health.muted_until <= desk.now:
            bell.on_task(desk, desk.head.reminder, task)
    elif job.notify == "always" and job.channels:
        text = _failure(desk, task) if failed else task.digest or "(no digest)"
        _say(desk, job.channels, task.status, text, task)
    elif failed:
        _on_failure(desk, task)
    elif "failing" in health.alarms:
        _on_success(desk, task)


def on_backfill(desk: Desk, backfill: Backfill) -> None:
    job = desk.job
    counts = {"completed": backfill.completed, "failed": backfill.failed}
    summary = ", ".join(f"{number:,} {word}" for word, number in counts.items() if number)
    text = f"The backfill of {spans.between(job, (backfill.start, backfill.end))}"
    text += " was cancelled" if backfill.cancelled else " is over"
    if backfill.failed:
        _alert(desk, "failed", f"{text}: {summary}.\nTo repair: {_command(desk, 'retry')} --failed")
    elif summary:
        _say(desk, job.channels, "completed", f"{text}: {summary}.")


def overdue_at(desk: Desk) -> int | None:
    """When `expect` runs out."""
    expect, health = desk.job.expect, desk.head.health
    if expect is None or desk.head.pause or desk.head.retired or "overdue" in health.alarms:
        return None
    return max(expect.add(health.completed_at, desk.job.zone), health.muted_until)


def on_silence(desk: Desk) -> None:
    if (deadline := overdue_at(desk)) is not None and deadline <= desk.now:
        job, since = desk.job, desk.head.health.completed_at
        text = (
            f"Nothing has completed for {spoken(desk.now - since)}, since {spans.when(job, since)}."
        )
        raise_alarm(desk, "overdue", "overdue", f"{text}\nTo see why: {_command(desk, 'why')} now")


def raise_alarm(desk: Desk, alarm: str, status: str, text: str, task: Task | None = None) -> None:
    """Alert once. One that is muted is raised later, if its cause comes up again."""
    health = desk.head.health
    if alarm not in health.alarms and health.muted_until <= desk.now:
        health.alarms.append(alarm)
        _alert(desk, status, text, task)


def notice(desk: Desk, channels: tuple[str, ...], status: str, text: str) -> list[Notice]:
    head, now = desk.head, desk.now
    title = f"[{status}] {head.name}"
    return [
        Notice(outbox.new_id(now), channel, title, text, now, head.app, head.name)
        for channel in channels
    ]


def _on_failure(desk: Desk, task: Task) -> None:
    health = desk.head.health
    if "failing" in health.alarms or health.failures < desk.job.alert_after:
        return
    health.alerts = [at for at in (*health.alerts, desk.now) if at > desk.now - STEADY][-FLAPS:]
    text = _failure(desk, task)
    if health.failures > 1:
        text = f"{health.failures} tasks in a row have failed.\n{text}"
    if len(health.alerts) >= FLAPS:
        text += f"\nIt keeps failing and recovering. No more on it until {spoken(STEADY)} of calm."
    raise_alarm(desk, "failing", task.status, text, task)


def _on_success(desk: Desk, task: Task) -> None:
    health = desk.head.health
    if len(health.alerts) < FLAPS or health.failed_at + STEADY <= desk.now:
        health.clear("failing")
        text = f"{spans.describe(desk.job, task)} completed."
        if desk.job.window and coverage.has_gap_before(desk.head, task.span[0]):
            text += f"\nAn earlier gap remains. To see it: {_command(desk, 'verify')}"
        _alert(desk, "recovered", text, task)


def _failure(desk: Desk, task: Task) -> str:
    tries = f" after {task.attempts} attempts" if task.attempts > 1 else ""
    what = f"{spans.describe(desk.job, task)} failed{tries}: {task.error}"
    return f"{what}\nTo repair: {_command(desk, 'retry')} --failed"


def _command(desk: Desk, verb: str) -> str:
    app = "" if desk.head.app == "default" else f" --app {desk.head.app}"
    return f"antline {verb}{app} {desk.head.name}"


def _alert(desk: Desk, status: str, text: str, task: Task | None = None) -> None:
    _say(desk, desk.job.alert_channels, status, text, task)


def _say(
    desk: Desk, channels: tuple[str, ...], status: str, text: str, task: Task | None = None
) -> None:
    if desk.job.notify == "never" or desk.head.health.muted_until > desk.now:
        return
    notices = notice(desk, channels, status, text)
    if task:
        for each in notices:
            each.task = task.id
        task.notices = [*task.notices, *((each.channel, each.id) for each in notices)][-50:]
    effects.notify(desk.draft, desk.head.app, notices)
