"""Commands that run handlers in this program."""

import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec import json

from antline.cli import show
from antline.cli.chat import parse_json
from antline.cli.command import Call, Job, command, note
from antline.cli.display import Display, LedgerDisplay
from antline.cli.usage import LOOK, START, STEER
from antline.engine.records import BY_HAND, OPEN
from antline.errors import Invalid
from antline.ledger.mode import Mode
from antline.operations import repairs, reports
from antline.operations.scope import Scope
from antline.operations.views import TaskView

if TYPE_CHECKING:
    from antline.programs.station import Station

WATCH_SECONDS = 0.2
LOOKS_PER_ROLL_CALL = 25
Workers = Annotated[
    int | None,
    typer.Option(min=1, max=1_000, help="Handler processes: 8, or the most that a job asks for."),
]


@command(START, examples=("up", "up --until-idle --fail-on-error"))
def up(
    call: Call,
    host: Annotated[str, typer.Option(help="The address to serve HTTP on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535)] = 8700,
    workers: Workers = None,
    until_idle: Annotated[
        bool, typer.Option("--until-idle", help="No HTTP: run what is due, then exit.")
    ] = False,
    fail_on_error: Annotated[
        bool,
        typer.Option("--fail-on-error", help="Exit with 1 if a task or a job file is at fault."),
    ] = False,
) -> None:
    """Run the jobs: slicer, workers and HTTP in one program. It reloads changed files."""
    from antline.programs.up import Up

    folder, scope = call.project_folder, call.open("start", load=False)
    display = LedgerDisplay(scope, call.as_json)
    with Up(scope, folder, workers, display) as station, _stoppable(station):
        station.load()
        display.introduce()
        if freeze := Mode.read(scope.ledger.read()).of(scope.app):
            display.say(f"{freeze.reason} Nothing new starts until: antline unfreeze")
        if not until_idle:
            url, token = station.serve(host, port)
            login = f"  Log in: {url}/login?token={token}" if token else ""
            display.say(f"Serving {url}{login}")
        station.work(until_idle)
    summary = display.summary()
    ok = not (fail_on_error and (summary["failed"] or summary["invalid"]))
    call.answer(summary, display.farewell, ok)


@command(START, examples=("agent --server https://antline.example.com/api --label gpu",))
def agent(
    call: Call,
    server: Annotated[list[str], typer.Option(metavar="URL", help="Repeat it to fail over.")],
    label: Annotated[list[str] | None, typer.Option(help="By default, `default`.")] = None,
    workers: Workers = None,
) -> None:
    """Run an app's jobs on this machine. It needs only a URL, and a token in ANTLINE_TOKEN."""
    from antline.programs.agent import Agent
    from antline.programs.centre import Centre

    if not (token := os.environ.get("ANTLINE_TOKEN")):
        raise Invalid("Set ANTLINE_TOKEN to an app's token. To make one: antline app add NAME")
    if wrong := [url for url in server if not url.lower().startswith(("http://", "https://"))]:
        raise Invalid(f"--server {wrong[0]} is not a URL. Start it with https://")
    labels, display = label or ["default"], Display(call.as_json)
    centre = Centre(server, token, labels)
    with Agent(centre, call.folder, workers, display) as station, _stoppable(station):
        if (app := station.connect()) is not None:
            if call.folder.is_dir():
                display.loaded(station.load())
            display.say(f"Working for the app {app}, on jobs for: {', '.join(labels)}")
            station.work()
    call.answer(display.summary(), display.farewell)


@command(LOOK, "workers", examples=("workers --drain agent@build-1:4711",))
def list_workers(
    call: Call,
    drain: Annotated[
        str | None, typer.Option(metavar="NAME", help="Let it finish and exit.")
    ] = None,
) -> None:
    """List the running `up` programs and agents."""
    from antline.operations import workers

    def tell(views: list[workers.WorkerView]) -> None:
        rows = [
            (
                view["name"],
                "draining" if view["draining"] else "online" if view["online"] else "offline",
                ", ".join(view["labels"]),
                *(f"{view[key]:,}" for key in ("running", "completed", "failed")),
                show.when(view["seen_at"], "UTC"),
            )
            for view in views
        ]
        headings = ("worker", "state", "labels", "running", "completed", "failed", "seen (utc)")
        show.table(headings, rows, "No `up` or agent has been seen in the last week.")

    if drain:
        return call.answer([workers.drain(call.open("change"), drain)], tell)
    return call.answer(workers.listing(call.open()), tell)


@command(STEER, examples=("run daily-report --time 2027-03-01 --no-deliver",))
def run(
    call: Call,
    job: Job,
    input: Annotated[
        str | None, typer.Option(metavar="JSON", help="In place of the job's.")
    ] = None,
    time: Annotated[str | None, typer.Option(help="The slot, or a moment in the window.")] = None,
    deliver: Annotated[bool, typer.Option(help="Post its digest to chat.")] = True,
) -> None:
    """Run a job now and wait, with or without `up`. Its schedule is left alone."""
    payload = None if input is None else parse_json(input, "The input")
    scope = call.open("start")
    id, attempts = repairs.run(scope, job, payload, time, deliver), 0
    spec = scope.look(job).job
    zone = spec.timezone
    if spec.agent:
        note(f"Waiting for an agent with the label {spec.agent} to run it.")

    def done() -> bool:
        nonlocal attempts
        task = reports.task(scope, job, id)
        if task["status"] == "delayed" and task["attempts"] > attempts:
            attempts = task["attempts"]
            cause = task["error"] or task["reason"]
            note(f"Attempt {attempts}: {cause} Next at {show.when(task['due_at'], zone)}.")
        return task["status"] not in OPEN

    def cancel() -> None:
        repairs.cancel_where(scope, job, "Cancelled with Ctrl-C.", lambda task: task.id == id)

    def tell(task: TaskView) -> None:
        for attempt in reports.logs(scope, job, id)[-1:]:
            if attempt["output"].strip() not in ("", task["digest"]):
                print(show.plain(attempt["output"].rstrip("\n")))
        took = f" in {show.seconds(task['duration'])}" if task["duration"] is not None else ""
        print(f"[{show.status(task['status'])}] {task['job']}{took}")
        result = task["result"] is not None and json.encode(task["result"]).decode()
        if text := task["digest"] or task["error"] or task["reason"] or result:
            print(f"\n{show.plain(text)}")
        for each in task["deliveries"]:
            if each["state"] != "delivered":
                note(f"To {each['channel']}: {each['state']}. {each['reason'] or ''}".strip())

    if not attend(call, scope, BY_HAND, [job], done, 1):
        cancel()
    task = reports.task(scope, job, id)
    call.answer(task, tell, ok=task["status"] == "completed")


def attend(
    call: Call,
    scope: Scope,
    lane: str,
    jobs: Sequence[str],
    done: Callable[[], bool],
    size: int | None,
) -> bool:
    """Wait for work in one lane, and lend a hand where this machine may. False if interrupted."""
    if scope.ledger.backend.shared or not call.folder.is_dir():
        try:
            _wait_for_workers(scope, done)
        except KeyboardInterrupt:
            return False
        return True
    from antline.programs.up import Up

    size = size or max(scope.look(job).job.concurrency for job in jobs)
    with (
        Up(scope, call.folder, size, _Onlooker(done)) as station,
        _stoppable(station, at_once=True),
    ):
        station.work_on(lane, jobs, done)
    return done()


def _wait_for_workers(scope: Scope, done: Callable[[], bool]) -> None:
    from antline.operations.workers import is_attended

    was_attended, looks = True, 0
    while not done():
        if looks % LOOKS_PER_ROLL_CALL == 0:
            if not (attended := is_attended(scope)) and was_attended:
                note(
                    f"No worker is running on {scope.ledger.backend.name}. Waiting for one: "
                    "start `antline up` on that store, or press Ctrl-C."
                )
            was_attended = attended
        looks += 1
        time.sleep(WATCH_SECONDS)


@dataclass
class _Onlooker:
    """Shows nothing itself, and lets a waiting command show its progress."""

    look: Callable[[], object]

    def observe(self, report: object) -> None: ...
    def loaded(self, changes: object) -> None: ...
    def refresh(self, runs: object) -> None:
        self.look()


@contextmanager
def _stoppable(station: "Station", at_once: bool = False) -> Iterator[None]:
    def stop(*_: object) -> None:
        if at_once:
            station.stop()
        if station.stop():
            note("Stopping. Running tasks get 10s to finish; Ctrl-C again stops them now.")

    earlier = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
