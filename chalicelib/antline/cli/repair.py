"""Commands that run the past again, or stop tasks."""

import time
from typing import Annotated

import typer

from antline.cli import show
from antline.cli.command import Call, End, Job, Start, command, note
from antline.cli.usage import REPAIR
from antline.errors import Invalid, Refused
from antline.operations import backfills, proof, repairs, reports
from antline.operations.backfills import BackfillView
from antline.operations.scope import Scope
from antline.text import counted

Tasks = Annotated[list[str] | None, typer.Argument(metavar="[TASK]...", show_default=False)]
STOP_SECONDS = 3
PROGRESS_SECONDS = 1


def _flag(name: str, text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(name, help=text)
    return option


@command(REPAIR, examples=("backfill orders --from 2025-01-01 --to 2027-01-01 --missing --wait",))
def backfill(
    call: Call,
    job: Job,
    start: Start,
    end: End,
    missing: Annotated[bool, _flag("--missing", "Only the gaps.")] = False,
    downstream: Annotated[bool, _flag("--downstream", "Then the jobs that run after it.")] = False,
    concurrency: Annotated[int | None, typer.Option(help="By default, the job's.")] = None,
    dry_run: Annotated[bool, _flag("--dry-run", "Count the tasks, and start none.")] = False,
    wait: Annotated[bool, _flag("--wait", "Show progress until it is done.")] = False,
) -> None:
    """Run a range of the past, beside live work."""
    scope = call.open("read" if dry_run else "start")
    view = backfills.start(
        scope, job, start, end,
        missing=missing, downstream=downstream, concurrency=concurrency, dry_run=dry_run,
    )  # fmt: skip
    missed = 0
    if wait and view["id"]:
        note(f"Backfill {view['id']}: {counted(view['tasks'], 'task')}.")
        _see_through(call, scope, view["id"], view, concurrency)
        verdicts = [proof.verify(scope, p["job"], p["start"], p["end"]) for p in view["jobs"]]
        missed = sum(gap["tasks"] for verdict in verdicts for gap in verdict["gaps"])

    def tell(view: BackfillView) -> None:
        for part in view["jobs"]:
            zone = reports.job(scope, part["job"])["timezone"]
            span = f"{show.when(part['start'], zone)} to {show.when(part['end'], zone)} {zone}"
            print(f"{part['job']}: {counted(part['tasks'], 'task')}, {span}")
        if not view["id"]:
            print("Nothing was started.")
        elif not wait:
            print(f"Workers will run it. To stop it: antline cancel {job} --backfill {view['id']}")
        else:
            print(f"{missed:,} still missing. See: antline verify {job}" if missed else "Done.")

    call.answer(view, tell, ok=not missed)


def _see_through(call: Call, scope: Scope, id: str, view: BackfillView, size: int | None) -> None:
    from antline.cli.running import attend

    names, shown = [part["job"] for part in view["jobs"]], time.monotonic()

    def done() -> bool:
        nonlocal shown
        jobs = [reports.job(scope, name) for name in names]
        left = [(job, each) for job in jobs for each in job["backfills"] if each["id"] == id]
        if left and time.monotonic() - shown >= PROGRESS_SECONDS:
            shown, (job, each) = time.monotonic(), left[0]
            total = view["jobs"][names.index(job["name"])]["tasks"]
            ended = each["completed"] + each["failed"]
            failed = f", {each['failed']:,} failed" if each["failed"] else ""
            progress = f"{show.bar(min(1, ended / max(1, total)))}  {ended:,} of {total:,}{failed}"
            note(f"{job['name']}  {progress}  {job['reason'] or ''}".rstrip())
        return not left

    if not attend(call, scope, id, names, done, size):
        raise Refused(f"The backfill is stored, and goes on under `antline up`. Its id is {id}.")


@command(REPAIR, examples=("retry orders-rollup --failed",))
def retry(
    call: Call,
    job: Job,
    tasks: Tasks = None,
    failed: Annotated[bool, _flag("--failed", "All whose failure still stands.")] = False,
) -> None:
    """Run tasks again, under their own ids and with fresh retries."""
    scope = call.open("change")

    def tell(ids: list[str]) -> None:
        print(f"{counted(len(ids), 'task')} will run again." if ids else "Nothing has failed.")
        if ids and reports.job(scope, job)["state"] == "paused":
            print(f"The job is paused. To let them start: antline resume {job}")

    call.answer(repairs.retry(scope, job, tasks or (), failed), tell)


@command(REPAIR, examples=("cancel orders-rollup --backfill 3fa2c901",))
def cancel(
    call: Call,
    job: Job,
    tasks: Tasks = None,
    backfill: Annotated[str | None, typer.Option(metavar="ID", help="Stop this backfill.")] = None,
) -> None:
    """Stop tasks: those named, those of a backfill, or else all that run or wait."""
    if backfill and tasks:
        raise Invalid("Name tasks or a backfill, not both.")
    scope = call.open("change")
    ids = (
        backfills.cancel(scope, job, backfill)
        if backfill
        else repairs.cancel(scope, job, tasks or ())
    )

    def stopping() -> int:
        return sum(
            len(lease.cancelled.keys() & lease.tasks)
            for lease in scope.look(job).head.leases.values()
        )

    deadline = time.monotonic() + STOP_SECONDS
    while stopping() and time.monotonic() < deadline:
        time.sleep(0.05)

    def tell(ids: list[str]) -> None:
        what = "The backfill was" if backfill else counted(len(ids), "task")
        print(f"{what} cancelled." if ids or backfill else "Nothing is running or waiting.")
        if left := stopping():
            print(f"{counted(left, 'task')} will stop once the worker hears of it.")

    call.answer(ids, tell)
