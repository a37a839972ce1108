"""Recording what workers report, and what is left when one goes silent."""

from antline.engine import alerts, effects, filing, slots, transitions
from antline.engine.claims import Taker
from antline.engine.desk import Desk
from antline.engine.records import FAILED, Lease, Task
from antline.runner.protocol import TURN, Outcome, Pulse, Receipt, Report

MAX_BATCH = 2_048


def record(desk: Desk, report: Report, taker: Taker) -> Receipt | None:
    """Take in a report and renew its lease. None if it needs another commit to take in the rest.

    A task leaves the lease as it is recorded, which is why there is exactly one outcome: a worker
    whose lease was taken finds no such fence, and one that repeats itself finds no such task.
    """
    lease = desk.head.leases.get(report.fence)
    if lease is None or lease.orphaned or lease.worker != taker.name:
        return Receipt(held=False)
    if lease.until - desk.now < taker.term * 2 // 3:
        lease.until = desk.now + taker.term

    ids = [each.id for each in report.pulses] + [each.id for each in report.outcomes]
    tasks = {task.id: task for task in desk.leased(lease, dict.fromkeys(ids + report.returned))}
    for pulse in report.pulses:
        if pulse.id in lease.tasks:
            if not desk.has_room(sum(each.size for each in pulse.messages or ())):
                return None
            _hear(desk, lease, tasks[pulse.id], pulse)
    for outcome in report.outcomes:
        if outcome.id in lease.tasks:
            if outcome.messages:
                outcome = effects.vet(desk.draft, desk.head.app, outcome)
            if not desk.has_room(sum(each.size for each in outcome.messages or ())):
                return None
            _conclude(desk, lease, tasks[outcome.id], outcome)
    for id in report.returned:
        if id in lease.tasks:
            if not desk.has_room():
                return None
            _hand_back(desk, lease, tasks[id])

    if not lease.tasks:
        _release(desk, report.fence)
    return Receipt(bool(lease.tasks), [*lease.cancelled])


def pardon(desk: Desk, until: int) -> None:
    """After an outage of the store, give every worker time to renew: none of them could."""
    for lease in desk.head.leases.values():
        if not lease.orphaned:
            lease.until = max(lease.until, until)


def reap(desk: Desk) -> None:
    """Take back the leases that have run out."""
    for fence, lease in [*desk.head.leases.items()]:
        if lease.until > desk.now:
            continue
        # Any of several tasks may have killed the worker. None is charged, and each runs alone.
        lease.orphaned |= len(lease.tasks) > 1
        for task in desk.leased(lease, lease.tasks):
            if not desk.has_room():
                return
            if lease.orphaned and task.status != "running":
                task.alone = True
                _hand_back(desk, lease, task)
            else:
                error = f"Its worker ({lease.worker}) died or lost touch."
                outcome = Outcome(task.id, "crashed", lease.started, desk.now, error=error)
                _conclude(desk, lease, task, outcome)
        del desk.head.leases[fence]


def _hear(desk: Desk, lease: Lease, task: Task, pulse: Pulse) -> None:
    # A report that is repeated finds its checkpoint stored, and so its messages sent.
    if pulse.messages and pulse.checkpoint != task.checkpoint:
        part = Outcome(task.id, "completed", pulse.started, desk.now, messages=pulse.messages)
        if (part := effects.vet(desk.draft, desk.head.app, part)).error:
            _conclude(desk, lease, task, part)
            return
        effects.emit(desk.draft, desk.head.app, pulse.messages)
    transitions.pulse(task, lease, pulse)
    lease.stored = True
    desk.store(task)


def _conclude(desk: Desk, lease: Lease, task: Task, outcome: Outcome) -> None:
    del lease.tasks[task.id]
    lease.ran += 1
    lease.spent += outcome.finished - outcome.started
    transitions.finish(task, lease, outcome, desk.job, desk.now)
    alerts.on_attempt(desk, task, outcome)
    if task.status == "completed":
        if outcome.messages:
            effects.emit(desk.draft, desk.head.app, outcome.messages)
        alerts.on_task(desk, task)
    elif task.status in FAILED:
        at_most_once = desk.job.on_crash == "fail" and outcome.ending in ("crashed", "interrupted")
        if len(task.messages or ()) > 1 and not at_most_once:
            _split(desk, task)
        else:
            alerts.on_task(desk, task)
    filing.file(desk, task)


def _split(desk: Desk, task: Task) -> None:
    """Halve a batch of messages that has failed for good, until the poison is on its own."""
    assert task.messages
    middle = len(task.messages) // 2
    for messages in (task.messages[:middle], task.messages[middle:]):
        half = desk.new_task(task.trigger, task.lane, task.span)
        half.messages, half.due, half.alone = messages, desk.now, task.alone
        half.input, half.silent = task.input, task.silent
        if len(messages) > 1:  # Only a single message is worth waiting out the retries again.
            half.failures, half.crashes = task.failures, task.crashes
        filing.file(desk, half)
    task.reason = f"Its {len(task.messages)} messages went to two new tasks, to find the bad one."
    task.status, task.messages = "skipped", None


def _hand_back(desk: Desk, lease: Lease, task: Task) -> None:
    del lease.tasks[task.id]
    if task.id in lease.cancelled:
        task.status, task.reason = "cancelled", lease.cancelled[task.id]
    else:
        task.status, task.reason = "ready", task.reason or "It waits for its turn."
    filing.file(desk, task)


def _release(desk: Desk, fence: int) -> None:
    head = desk.head
    lease = head.leases.pop(fence)
    # Aim at half a turn, so that a batch seldom has to hand tasks back.
    fits = lease.ran * TURN // 2 // max(lease.spent, 1)
    head.batch = max(1, min(head.batch * 2, lease.ran * 2 + head.batch // 2, fits, MAX_BATCH))
    if slots.queues_slots(desk, lease):
        slots.excuse(desk, desk.now)
