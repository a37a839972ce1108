"""What must hold at every write, call and post. It sees each as it happens, and forgets nothing."""

import itertools
import re
from collections import Counter, defaultdict

from msgspec import json

from antline.chat import entry as entries
from antline.engine.records import BY_HAND, LIVE, Head, Task
from antline.ledger.draft import decode
from simulation.jobs import STEPS, UNIT
from simulation.processes import POISON
from simulation.world import parse_job, require

OPEN = ("ready", "delayed", "running")
TOKEN = re.compile(r"token\d+x")
DEPLOYS = ("deploy", "edit", "freeze")


def next_slot(time, step):
    return time + -time % step


class JobModel:
    def __init__(self):
        self.head = self.spec = self.origin = None
        self.tasks = {}
        """Every task that there ever was, as it was last written or leased."""
        self.cursor = None
        """Where the next live task must begin."""
        self.window_cursor = None
        """The same, as it last was while the job had windows."""
        self.slots = set()
        """Those that had a live run since the cursor was last sought."""
        self.completed = []
        self.last_words = {}
        """For each moment: the status last written of a task that holds it."""
        self.since = None
        """From when its slots are those of the present schedule."""
        self.is_reshaped = False
        self.pauses, self.waivers, self.fences = set(), [], set()

    @property
    def step(self):
        return STEPS[self.spec.schedule]

    def has_completed(self, moment):
        if self.spec.schedule and moment >= self.since:
            return any(task.time == moment for task in self.completed)
        return any(task.span[0] <= moment < task.span[1] for task in self.completed)


class Model:
    def __init__(self, world):
        self.jobs = defaultdict(JobModel)
        self.frozen = None
        """What an acknowledged freeze stops: `all`, or the `intake`."""
        self.offered, self.accepted, self.holders = set(), set(), {}
        """Messages that may be stored; those that must be; the task that has each."""
        self.notices, self.posts, self.digests = {}, Counter(), set()
        self._world = world
        self._numbers = itertools.count(1)

    def new_token(self):
        return f"token{next(self._numbers)}x"

    def new_messages(self, count):
        numbers = list(itertools.islice(self._numbers, count))
        return numbers if count < 10 else [n for n in numbers if n % POISON]

    def on_batch(self, batch):
        job = self.jobs[batch.job]
        require(
            batch.fence not in job.fences, "promise 1", "two workers got one claim", batch.calls
        )
        job.fences.add(batch.fence)

    def on_call(self, batch, call):
        self._world.counts["attempt"] += 1
        task = self.jobs[batch.job].tasks.get(call.id)
        require(task and task.time == call.time, "promise 2", "a call has no task", call)

    def on_acknowledged(self, report):
        lease = self.jobs[report.job].head.leases.get(report.fence)
        held = lease.tasks if lease and not lease.orphaned else ()
        require(
            all(each.id not in held for each in report.outcomes), "promise 4", "an outcome was lost"
        )

    def on_post(self, request):
        """The provider has put a message in its room."""
        key = request.headers.get("webhook-id")
        for mark in [key.split("-")[0]] if key else TOKEN.findall(request.body.decode()):
            self.posts[mark] += 1
            require(self.posts[mark] == 1, "promise 9", mark, "was posted twice")

    def on_commit(self, group):
        written = defaultdict(lambda: {"tasks": []})
        for item in group.puts:
            kind, _, rest = item.partition.partition("#")
            if kind == "task":
                written[rest.partition("#")[2]]["tasks"].append(decode(item, Task))
            elif kind == "job" and rest == "default":
                written[item.sort]["head"] = decode(item, Head)
            elif kind == "definition":
                written[item.sort]["spec"] = parse_job(item.data)
            elif kind in entries.SHELVES:
                self._on_notice(decode(item, entries.Entry))
        for name, parts in written.items():
            job = self.jobs[name]
            self._on_job(job, parts.get("head", job.head), parts.get("spec"), parts["tasks"])

    def _on_notice(self, entry):
        self._world.note("notice", entry.notice.id, entry.state)
        old = self.notices.get(entry.notice.id)
        if entry.state == "starting" and old.state != "starting":
            require(self.frozen != "all", "promise 10", "a send began under a freeze")
        self.notices[entry.notice.id] = entry

    def _on_job(self, job, head, spec, tasks):
        old, intent = job.head or head, self._world.actor.intent
        if self._world.trace:
            self._world.note(head.name, "cursor", head.live.cursor, head.leases, head.live.block)
            for each in filter(
                None, (spec and spec.model_dump_json(exclude_defaults=True), *tasks)
            ):
                self._world.note("  ", each)
        claims = [lease for fence, lease in head.leases.items() if fence not in old.leases]
        new = {task.id: task for task in tasks if task.id not in job.tasks}
        for lease in claims:
            for id, span in lease.tasks.items():
                if id not in job.tasks and id not in new:
                    time = span[lease.trigger == "window"]
                    new[id] = job.tasks[id] = Task(id, lease.trigger, lease.lane, time, span)
                    self._on_cut(job, new[id], lease)
        for task in sorted(tasks, key=lambda task: task.id in new):
            self._on_task(job, old, task, intent)
        if intent != "seek":
            for task in sorted(new.values(), key=lambda task: task.id[-12:]):
                self._tile(job, task)
        for lease in claims:
            self._on_claim(job, old, head, lease)
        self._on_cursor(job, head, spec, intent)
        if old.pause and not head.pause:
            is_over = old.pause.until is not None and old.pause.until <= self._world.now()
            require(intent == "resume" or is_over, "promise 10", "a pause was lost")
        job.pauses.update(TOKEN.findall(head.pause.reason) if head.pause else ())
        job.head = head
        self._world.counts["task"] += len(new)

    def _tile(self, job, task):
        """Each live task begins where the one before it ended."""
        if task.lane != LIVE or task.trigger == "topic":
            return
        (start, end), expected = task.span, job.cursor
        if task.trigger == "schedule":
            expected = next_slot(job.cursor, job.step)
            require(end - start == task.slots * job.step, "promise 5", "miscounted", task)
            if task.status != "skipped":
                require(start not in job.slots, "promise 1", "a slot has two tasks", task)
                job.slots.add(start)
        require(start == expected < end, "promise 1", "expected", expected, "and not", task)
        job.cursor = end

    def _on_cursor(self, job, head, spec, intent):
        """Only live tasks, a seek, a waiver or a new timing move the live cursor."""
        old, cursor = job.spec, head.live.cursor
        job.spec = spec = spec or old
        if intent == "seek":
            job.slots.clear()
            job.last_words.clear()
            job.cursor = cursor
        elif intent == "waive" and cursor is not None:
            job.cursor = max(job.cursor, cursor)
        elif intent in DEPLOYS and spec:
            if old is None:
                job.cursor, job.origin, job.since = cursor, cursor, -(1 << 62)
            elif (old.trigger, old.schedule) != (spec.trigger, spec.schedule):
                job.is_reshaped = True
                job.last_words.clear()
                job.cursor = job.since = cursor
                began = self._world.actor.began
                require(not spec.schedule or cursor >= began, "promise 1", "past slots will fire")
                if spec.window and job.window_cursor is not None:
                    job.cursor = max(job.window_cursor, spec.starts)
            if spec.window and spec.starts > job.cursor and (old and old.start) != spec.start:
                job.cursor, job.is_reshaped = spec.starts, True
        promise = "promise 10" if intent else "promise 1"
        require(cursor == job.cursor, promise, "the cursor is at", cursor, "and not", job.cursor)
        if spec and spec.window:
            job.window_cursor = cursor

    def _on_cut(self, job, task, lease):
        require(task.time <= lease.started, "promise 1", "it started early", task)
        if task.lane != LIVE:
            return
        require(not self.frozen, "promise 10", "new work began under a freeze")
        upstream = self.jobs["first"]
        if job.spec.after and upstream.spec and not upstream.is_reshaped:
            moment = task.time - UNIT if upstream.spec.window else task.time
            moment -= moment % (UNIT if upstream.spec.window else upstream.step)
            is_waived = any(a - 60_000 < moment < b + 60_000 for a, b in upstream.waivers)
            is_met = moment < upstream.origin or is_waived or upstream.has_completed(moment)
            require(is_met, "after", "it did not wait", task)

    def _on_claim(self, job, old, head, lease):
        spec, leases = job.spec, head.leases.values()
        require(self.frozen != "all", "promise 10", "a claim began under a freeze")
        require(lease.lane == BY_HAND or not head.pause, "promise 10", "a paused job ran")
        require(not head.stopped, "promise 6", "a job ran with no file")
        lanes = (*old.lanes.values(), *head.lanes.values())
        caps = [lane.backfill.concurrency or 0 for lane in lanes if lane.backfill]
        require(len(leases) <= max([spec.concurrency, *caps]), "concurrency", head.leases)
        for id in lease.tasks:
            task = job.tasks[id]
            require(sum(id in each.tasks for each in leases) == 1, "promise 2", "two leases", id)
            require(task.status in OPEN, "promise 2", "it ran again after its outcome", task)
            require(task.due <= lease.started, "promise 7", "its retry started early", task)
        if lease.lane not in (LIVE, BY_HAND) and spec.window and not head.freeze:
            is_due = head.next is not None and head.next <= lease.started and not head.live.block
            is_full = sum(each.lane in (LIVE, BY_HAND) for each in leases) >= spec.concurrency
            require(is_full or not is_due, "promise 8", "a backfill went before live work")

    def _on_task(self, job, old, task, intent):
        before = job.tasks.get(task.id)
        fence, lease = next(
            ((f, e) for f, e in old.leases.items() if task.id in e.tasks), (0, None)
        )
        if before:
            is_over = before.status not in OPEN
            if is_over and task == before:
                return  # A failure that is dismissed gets an expiry, and nothing else.
            require(not is_over or intent == "retry", "promise 2", "a second outcome", before, task)
            require(before.time == task.time, "promise 2", "an id has two times", task)
            if before.busy_until and task.status in ("ready", "delayed"):
                is_stopped = task.log[-1].ending in ("timeout", "crashed", "interrupted")
                require(not is_stopped or task.due >= before.busy_until, "promise 7", task)
            if lease and len(lease.tasks) > 1 and "died or lost touch" in (task.error or ""):
                is_charged = task.attempts > before.attempts
                require(not is_charged, "promise 6", "it was charged with a batch's death", task)
        if task.status == "completed":
            by, emitted = json.decode(task.result)
            require(by == fence, "promise 2", f"lease {by} recorded a task of lease {fence}", task)
            self.offered.update(emitted)
            self.accepted.update(emitted)
            job.completed.append(task)
            if job.spec.notify == "always" and task.lane in (LIVE, BY_HAND):
                self.digests.add(task.digest)
        elif task.status in ("skipped", "cancelled", "delayed"):
            require(task.reason, "promise 5", "no reason", task)
        if task.trigger == "topic":
            self._on_messages(job, before, task)
        elif task.trigger == "window":
            moments = range(next_slot(task.span[0], UNIT), task.span[1], UNIT)
            job.last_words.update(dict.fromkeys(moments, task))
        elif task.span[0] < task.span[1]:
            job.last_words.update(dict.fromkeys(range(*task.span, 5_000), task))
        job.tasks[task.id] = task

    def _on_messages(self, job, before, task):
        if before and task.messages is None:  # It was split.
            for body in before.messages:
                del self.holders[json.decode(body)]
        for number in map(json.decode, () if before else task.messages or ()):
            require(number in self.offered, "promise 2", number, "is from an attempt that failed")
            require(number not in self.holders, "promise 3", "message", number, "came twice")
            self.holders[number] = task.id
        if task.status in ("failed", "timeout") and job.spec.on_crash != "fail":
            is_alone = len(task.messages) <= 1 or (before and before.status == task.status)
            require(is_alone, "promise 6", "messages failed together", task)
