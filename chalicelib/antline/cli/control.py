"""Commands that steer whole jobs."""

from collections.abc import Callable
from typing import Annotated

import typer

from antline.cli import show
from antline.cli.command import Call, End, Job, Start, command
from antline.cli.inspect import show_jobs
from antline.cli.usage import REPAIR, STEER
from antline.operations import controls
from antline.operations.scope import Scope
from antline.operations.views import JobView

Names = Annotated[list[str], typer.Argument(metavar="JOB...", show_default=False)]
UNTIL = "A time in the job's zone, or a duration such as 2h."


def _each(call: Call, names: list[str], operation: Callable[[Scope, str], JobView]) -> None:
    scope = call.open("change")
    for name in names:
        scope.look(name)  # A misspelt name changes no job.
    call.answer([operation(scope, name) for name in names], show_jobs)


@command(STEER, examples=('pause orders-rollup --until 2h --reason "database upgrade"',))
def pause(
    call: Call,
    names: Names,
    until: Annotated[str | None, typer.Option(help=UNTIL)] = None,
    reason: Annotated[str | None, typer.Option(help="For `why` to tell.")] = None,
) -> None:
    """Hold live work and backfills. Running tasks finish, and `run` still works."""
    _each(call, names, lambda scope, name: controls.pause(scope, name, until, reason))


@command(STEER, examples=("resume orders-rollup daily-report",))
def resume(call: Call, names: Names) -> None:
    """End a pause. Windows catch up; slots that fell in the pause stay skipped."""
    _each(call, names, controls.resume)


@command(STEER, examples=("mute orders-rollup --until 4h",))
def mute(call: Call, names: Names, until: Annotated[str, typer.Option(help=UNTIL)]) -> None:
    """Keep jobs running, but out of chat."""
    _each(call, names, lambda scope, name: controls.mute(scope, name, until))


@command(STEER, examples=("unmute orders-rollup",))
def unmute(call: Call, names: Names) -> None:
    """Let jobs post to chat again."""
    _each(call, names, lambda scope, name: controls.mute(scope, name, None))


@command(STEER, examples=("seek orders-rollup 2027-03-01",))
def seek(call: Call, job: Job, time: str) -> None:
    """Move the live cursor: back, to run everything again; or forward, leaving a gap."""
    call.answer(controls.seek(call.open("change"), job, time), lambda view: show_jobs([view]))


@command(REPAIR, examples=('waive orders --from 2027-03-01 --to 2027-03-02 --reason "no data"',))
def waive(
    call: Call, job: Job, start: Start, end: End, reason: Annotated[str, typer.Option()]
) -> None:
    """Give up on the gaps in a range, so that the watermark and dependants move on."""

    def tell(view: JobView) -> None:
        watermark = show.when(view["watermark"], view["timezone"])
        print(
            f"Waived. The watermark is {watermark} {view['timezone']}." if watermark else "Waived."
        )

    call.answer(controls.waive(call.open("change"), job, start, end, reason), tell)
