"""Commands that only read the ledger."""

import time
from itertools import islice
from typing import Annotated, Literal

import typer

from antline.cli import show
from antline.cli.command import Call, Job, MaybeEnd, MaybeStart, command
from antline.cli.usage import LOOK
from antline.engine.records import OPEN, UNDER_WAY
from antline.operations import calendar, proof, reports
from antline.operations.proof import Stretch, Verdict
from antline.operations.views import AttemptView, JobView, TaskView
from antline.text import counted
from antline.timing.instants import find_zone, from_iso, typed

TABLE_ROWS = 20
CAUSES: tuple[Literal["trigger", "version", "code"], ...] = ("trigger", "version", "code")
"""Columns of tasks that are shown when the rows differ in them."""
FOLLOW_SECONDS = 0.25


@command(LOOK, "list", examples=("list --store aws://prod",))
def list_jobs(call: Call) -> None:
    """List the jobs."""
    call.answer(reports.list_jobs(call.open()), show_jobs)


def show_jobs(jobs: list[JobView]) -> None:
    rows = [
        (
            job["name"],
            job["state"],
            _trigger(job),
            show.when(job["next"], job["timezone"]),
            show.when(job["watermark"], job["timezone"]),
            job["timezone"],
            job["recent"][-1] if job["recent"] else "",
            job["reason"] or _activity(job),
        )
        for job in jobs
    ]
    headings = ("job", "state", "trigger", "next", "watermark", "zone", "last", "note")
    show.table(headings, rows, "There are no jobs. Add a .yaml file to the jobs folder.")


def _trigger(job: JobView) -> str:
    if job["trigger"] == "manual":  # As is a job that has never loaded.
        return "" if job["state"] == "error" else "manual"
    return job["timing"] if job["trigger"] == "schedule" else f"{job['trigger']} {job['timing']}"


def _activity(job: JobView) -> str:
    words = [f"{job[key]:,} {key}" for key in ("failed", "running", "waiting") if job[key]]
    words += [f"backfill {backfill['id']}" for backfill in job["backfills"]]
    if job["muted_until"]:
        words.append(f"muted until {show.when(job['muted_until'], job['timezone'])}")
    return ", ".join(words)


@command(
    LOOK,
    examples=(
        "tasks orders-rollup --status failed",
        "tasks orders-rollup --from yesterday --to today",
    ),
)
def tasks(
    call: Call,
    job: Job,
    status: Annotated[str | None, typer.Option(help="Only tasks with this status.")] = None,
    start: MaybeStart = None,
    end: MaybeEnd = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help=f"By default {TABLE_ROWS}, and all with --json.")
    ] = None,
) -> None:
    """List a job's tasks, newest first."""
    scope = call.open()
    zone = reports.job(scope, job)["timezone"]
    found = reports.tasks(scope, job, status=status, start=start, end=end)

    def tell(tasks: list[TaskView]) -> None:
        varying = [key for key in CAUSES if len({task[key] for task in tasks} - {None}) > 1]
        rows = [
            (
                task["id"],
                show.when(task["start"] or task["time"], zone),
                task["status"],
                str(task["attempts"] or ""),
                show.seconds(task["duration"]),
                *((task[key] or "")[:8] for key in varying),
                summary(task, zone),
            )
            for task in tasks
        ]
        show.table(
            ("task", zone, "status", "attempts", "took", *varying, "note"),
            rows,
            "There are no tasks.",
        )
        if next(found, None):
            print("There are more: use --limit, --to or --json.")

    call.answer([*islice(found, limit or (None if call.as_json else TABLE_ROWS))], tell)


def summary(task: TaskView, zone: str) -> str:
    if task["status"] == "running" and (progress := task["progress"]):
        done, total = progress["done"] or 0, progress["total"]
        return show.bar(min(1, done / total)) if total else f"{done:,g} done"
    again = task["due_at"] and f"Next at {show.when(task['due_at'], zone)}."
    return " ".join(filter(None, (task["digest"], task["reason"], again, task["error"])))


@command(LOOK, examples=("logs orders-rollup --follow",))
def logs(
    call: Call,
    job: Job,
    task: Annotated[str | None, typer.Argument(help="By default, the latest ten.")] = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep showing new output.")
    ] = False,
) -> None:
    """Show attempts, with their trigger, worker, job version and output."""
    scope = call.open()
    zone = reports.job(scope, job)["timezone"]
    shown: dict[tuple[str, int], AttemptView] = {}

    def tell(attempts: list[AttemptView]) -> None:
        for attempt in attempts:
            key = attempt["task"], attempt["attempt"]
            _show_attempt(attempt, shown.get(key), zone)
        shown.clear()
        shown.update({(attempt["task"], attempt["attempt"]): attempt for attempt in attempts})

    attempts = reports.logs(scope, job, task)
    while follow:
        if not call.as_json:
            tell(attempts)
        if task and reports.task(scope, job, task)["status"] not in OPEN:
            attempts = reports.logs(scope, job, task)
            break
        time.sleep(FOLLOW_SECONDS)
        attempts = reports.logs(scope, job, task)
    call.answer(attempts, tell if attempts else lambda _: print("There are no attempts yet."))


def _show_attempt(attempt: AttemptView, before: AttemptView | None, zone: str) -> None:
    """All of it, or what is new since it was last shown."""
    if before and before["status"] != "running":
        return
    if before is None:
        times = " to ".join(show.when(t, zone) for t in (attempt["start"], attempt["time"]) if t)
        title = f"{times} {zone}, attempt {attempt['attempt']}"
        print(f"{show.paint(title, show.BOLD)}  {attempt['task']}")
        code = f", code {attempt['code']}" if attempt["code"] else ""
        origin = f"{attempt['trigger']}, version {attempt['version']}{code}, on {attempt['worker']}"
        print(show.paint(f"{origin}, started {show.when(attempt['started_at'], zone)}", show.DIM))
    output = attempt["output"].removeprefix(before["output"] if before else "")
    print(show.plain(output), end="", flush=True)
    if attempt["status"] != "running":
        gap = "\n" if attempt["output"] and not attempt["output"].endswith("\n") else ""
        error = f": {show.plain(attempt['error'])}" if attempt["error"] else ""
        took = show.seconds(attempt["duration"])
        print(f"{gap}{show.status(attempt['status'])} after {took}{error}\n", flush=True)


@command(LOOK, examples=("verify orders-rollup --from 2027-03-01 --to 2027-04-01",))
def verify(call: Call, job: Job, start: MaybeStart = None, end: MaybeEnd = None) -> None:
    """Prove that no slot or window is missing, and draw the coverage."""
    scope = call.open()
    verdict, view = proof.verify(scope, job, start, end), reports.job(scope, job)
    zone, noun = view["timezone"], "window" if view["trigger"] == "window" else "slot"

    def between(each: Verdict | Stretch) -> str:
        return f"{show.when(each['start'], zone)} to {show.when(each['end'], zone)}"

    def tell(verdict: Verdict) -> None:
        if not (verdict["completed"] or verdict["gaps"] or verdict["waived"]):
            print(f"{verdict['job']} has had no {noun} yet, so nothing is missing.")
            return
        print(f"{verdict['job']}, {between(verdict)} {zone}\n")
        span = from_iso(verdict["start"]), from_iso(verdict["end"])
        _draw(calendar.lay_out(scope.look(job), *span))
        waivers = [each for each in verdict["waived"] if each["status"] == "waived"]
        for stretches in (waivers, verdict["gaps"]):
            for each in stretches[:TABLE_ROWS]:
                print(
                    f"{between(each)}  {show.status(each['status'])}  {show.line(each['reason'])}"
                )
            if (more := len(stretches) - TABLE_ROWS) > 0:
                print(f"and {more:,} more like these: see --json")
        done = f"{counted(verdict['completed'], noun)} completed"
        for word in ("waived", "off"):
            if number := sum(each["tasks"] for each in verdict["waived"] if each["status"] == word):
                done += f", {number:,} {word}"
        if verdict["complete"]:
            print(f"{show.paint('Complete', show.GREEN)}: {done}, and none is missing.")
            return
        missing = sum(gap["tasks"] for gap in verdict["gaps"])
        print(f"{show.paint('Incomplete', show.RED)}: {done}, {missing:,} missing.")
        if gaps := [gap for gap in verdict["gaps"] if gap["status"] not in UNDER_WAY]:
            ends = (from_iso(time) for time in (gaps[0]["start"], gaps[-1]["end"]))
            bounds = "--from '{}' --to '{}'".format(*(typed(t, find_zone(zone)) for t in ends))
            print(f"To fill the gaps: antline backfill {verdict['job']} {bounds} --missing")

    call.answer(verdict, tell, ok=verdict["complete"])


def _draw(layout: calendar.Calendar) -> None:
    signs = {
        "none": "  ", "completed": show.paint("█ ", show.GREEN), "waived": "~ ",
        "waiting": show.paint("· ", show.BLUE), "skipped": show.paint("- ", show.YELLOW),
        "failed": show.paint("x ", show.RED),
    }  # fmt: skip
    gap = "" if max(len(cells) for _, cells in layout.rows) > 32 else " "
    for label, cells in layout.rows:
        drawn = (signs[cell.shade].replace(" ", "", 1) for cell in cells)
        print(f"{label}  {gap.join(drawn)}".rstrip())
    seen = {cell.shade for _, cells in layout.rows for cell in cells} - {"none"}
    legend = "  ".join(
        sign + shade.replace("waived", "waived or off")
        for shade, sign in signs.items()
        if shade in seen
    )
    print(f"\nA cell is {layout.scale.cell}.  {legend}\n")


@command(LOOK, examples=('why daily-report "2027-03-01 09:00"',))
def why(
    call: Call, job: Job, time: Annotated[str, typer.Argument(help="In the job's zone.")]
) -> None:
    """Say what happened to a moment, or will, and why."""
    call.answer(
        proof.why(call.open(), job, time), lambda answer: print(show.plain(answer["reason"]))
    )
