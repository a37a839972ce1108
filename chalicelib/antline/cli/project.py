"""Commands about the project's files, and its deployment."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from msgspec import json

from antline.backends.ports import SystemClock
from antline.cli import show
from antline.cli.command import Call, command, note
from antline.cli.usage import KEEP, LOOK, START
from antline.errors import Invalid
from antline.text import counted
from antline.timing.durations import parse_moment
from antline.timing.instants import find_zone, iso, local

if TYPE_CHECKING:
    from antline.operations.plan import Step

Stage = Annotated[str, typer.Option(help="A stage of the deployment.")]
Zone = Annotated[str, typer.Option("--timezone", metavar="ZONE", help="As in Asia/Shanghai.")]


@command(START, examples=("init reports",))
def init(call: Call, directory: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path()) -> None:
    """Make a new project that runs, tests and deploys."""
    from antline import scaffold

    def tell(files: list[str]) -> None:
        enter = "" if directory == Path() else f"cd {directory} && "
        print(*files, sep="\n")
        print(f"\nRun it:   {enter}antline up\nTest it:  {enter}pytest")

    call.answer([str(path) for path in scaffold.init(directory)], tell)


@command(START, examples=("check --stage prod",))
def check(
    call: Call,
    stage: Annotated[str | None, typer.Option(help="Also check what a deploy would.")] = None,
) -> None:
    """Validate every job and the settings. It needs no store and no secrets."""
    from dataclasses import asdict

    from antline import actions
    from antline.spec.catalog import load_catalog

    catalog = load_catalog(call.project_folder, stage)
    problems = catalog.problems + actions.lacks(catalog, call.folder)
    if stage and stage.lower() != "local":
        from antline.aws.limits import long_timeouts

        problems += long_timeouts(catalog)

    faulty = {problem.job for problem in problems}
    valid = [name for name in catalog.jobs if name not in faulty]

    def tell(_: object) -> None:
        for problem in problems:
            print(show.plain(str(problem)))
        verdict = counted(len(problems), "problem") if problems else "no problems"
        print(f"{counted(len(valid), 'valid job')}, {verdict}.")

    answer = {"ok": not problems, "jobs": valid, "problems": [*map(asdict, problems)]}
    call.answer(answer, tell, ok=not problems)


@command(KEEP, examples=("schema job > schemas/job.json",))
def schema(call: Call, kind: Annotated[Literal["job", "settings"], typer.Argument()]) -> None:
    """Print the JSON Schema of job files or of the settings, for an editor."""
    from antline.spec.schema import schemas

    call.as_json = True
    call.answer(schemas()[kind], print)


@command(LOOK, "next", examples=('next "0 9 * * MON-FRI" --timezone Europe/Berlin',))
def next_slots(
    call: Call,
    words: Annotated[list[str], typer.Argument(metavar="SCHEDULE", help="In quotes.")],
    timezone: Zone = "UTC",
    after: Annotated[str, typer.Option(metavar="TIME")] = "now",
    count: Annotated[int, typer.Option(min=1, max=100_000)] = 5,
) -> None:
    """Show a schedule in words, and its coming slots."""
    from antline.timing.schedules import describe, parse_schedule

    if len(words) > 1 and any(Path(word).exists() for word in words):
        raise Invalid('The shell put file names in place of a *. Use quotes: next "0 9 * * *"')
    zone, schedule = find_zone(timezone), " ".join(words)
    grid, slots = parse_schedule(schedule, zone), list[int]()
    moment: int | None = parse_moment(after, zone, SystemClock().now())
    while len(slots) < count and moment is not None and (moment := grid.after(moment)) is not None:
        slots.append(moment)

    def tell(_: object) -> None:
        print(f"{describe(schedule)} ({zone.key})")
        for slot in slots:
            print(f"{local(slot, zone):%a} {local(slot, zone).isoformat(' ')}")
        if len(slots) < count:
            print("There are no more." if slots else "It has no slot after that time.")

    call.answer([iso(slot) for slot in slots], tell)


@command(LOOK, examples=("render 'orders_{dt-1d:yyyyMMdd}.csv' --time 2027-03-01",))
def render(
    call: Call,
    template: str,
    time: Annotated[str, typer.Option(help="The slot, or the window's start.")] = "now",
    end: Annotated[str | None, typer.Option(help="The window's end.")] = None,
    timezone: Zone = "UTC",
) -> None:
    """Try a time template."""
    from antline.timing import templates

    zone, now = find_zone(timezone), SystemClock().now()
    until = None if end is None else parse_moment(end, zone, now)
    call.answer(templates.render(template, zone, parse_moment(time, zone, now), until), print)


@command(LOOK, examples=("plan --store aws://prod",))
def plan(call: Call) -> None:
    """Show what the job files would change in the ledger, and what would fire next."""
    from antline.operations import plan as planning
    from antline.spec.catalog import load_catalog

    folder, scope = call.project_folder, call.open(load=False)
    steps = planning.plan(scope, load_catalog(folder, scope.ledger.backend.stage))

    def tell(steps: list["Step"]) -> None:
        rows = [
            (
                step["job"],
                "" if step["change"] == "none" else step["change"],
                step["state"],
                f"{show.when(step['next'], step['timezone'])} {step['timezone']}"
                if step["next"]
                else "",
                _details(step),
            )
            for step in steps
        ]
        show.table(("job", "change", "then", "next", "details"), rows, "There are no jobs.")

    call.answer(steps, tell, ok=all(step["state"] != "error" for step in steps))


def _details(step: "Step") -> str:
    def text(value: Any) -> str:
        return "(default)" if value is None else json.encode(value).decode().strip('"')

    words = [f"{key}: {text(old)} → {text(new)}" for key, (old, new) in step["keys"].items()]
    if step["backlog"]:
        words.append(f"{counted(step['backlog'], 'window')} due at once")
    return "; ".join(filter(None, [*words, step["reason"]]))


@command(KEEP, examples=("deploy --stage prod",))
def deploy(
    call: Call,
    stage: Stage = "dev",
    infra_only: Annotated[
        bool, typer.Option("--infra-only", help="Only the table and queues.")
    ] = False,
) -> None:
    """Make the table and the queues on AWS, then run `chalice deploy`."""
    from antline.aws import deploy as aws

    call.answer(aws.deploy(Path.cwd(), stage, infra_only), _tell_deployment)


@command(KEEP, examples=("destroy --stage dev",))
def destroy(
    call: Call,
    stage: Stage = "dev",
    delete_table: Annotated[
        bool, typer.Option("--delete-table", help="And all its history.")
    ] = False,
) -> None:
    """Remove a stage from AWS. Its ledger is kept."""
    from antline.aws import deploy as aws

    call.answer(aws.destroy(Path.cwd(), stage, delete_table), _tell_deployment)


def _tell_deployment(result: dict[str, Any]) -> None:
    for key, value in result.items():
        if key == "warnings":
            for warning in value:
                note(warning)
        elif value is not None:
            text = ", ".join(map(str, value)) if isinstance(value, list) else value
            print(f"{key.replace('_', ' ').capitalize()}: {text}")
