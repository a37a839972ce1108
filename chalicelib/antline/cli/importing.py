"""Commands that turn another scheduler's entries into job files."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from antline.backends.ports import SystemClock
from antline.cli import show
from antline.cli.command import DEFAULT_JOBS, Call, command, subcommands
from antline.cli.usage import START
from antline.errors import Invalid
from antline.text import counted, decode
from antline.timing.instants import find_zone

if TYPE_CHECKING:
    from antline.importers.entry import Entry
    from antline.importers.files import Report

MAX_CRONTAB_BYTES = 1024 * 1024

DryRun = Annotated[bool, typer.Option("--dry-run", help="Report, and write nothing.")]

imports = subcommands("import", START, "Write paused job files from cron or EventBridge.")


@command(group=imports, examples=("import crontab", "import crontab /etc/cron.d/reports"))
def crontab(
    call: Call,
    file: Annotated[
        str | None,
        typer.Argument(metavar="[FILE]", help="By default `crontab -l`; - is standard input."),
    ] = None,
    system: Annotated[
        bool | None,
        typer.Option(help="Whether lines have a user column. By default, told from the file."),
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="Of cron's machine; by default this one's.")
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Write a paused job for each line of a crontab."""
    from antline.importers.crontab import read

    source = {None: "crontab", "-": "stdin"}.get(file, str(file))
    if system is None and file is None:
        system = False
    elif system is None and (file == "/etc/crontab" or Path(source).parent.name == "cron.d"):
        system = True
    zone = find_zone(timezone).key if timezone else _machine_zone()
    _save(call, read(_text(file, source), source, zone, system), "cron", dry_run)


@command(group=imports, examples=("import eventbridge --dry-run",))
def eventbridge(call: Call, dry_run: DryRun = False) -> None:
    """Write a paused job for each scheduled rule and schedule in your AWS account and region."""
    from antline.importers.eventbridge import read

    _save(call, read(SystemClock().now()), "EventBridge", dry_run)


def _machine_zone() -> str:
    from tzlocal import get_localzone

    try:
        return find_zone(str(get_localzone())).key
    except (LookupError, ValueError):
        raise Invalid(
            "This machine's time zone has no IANA name. Give it, as in --timezone Europe/Berlin."
        ) from None


def _text(file: str | None, source: str) -> str:
    try:
        if file is None:
            data = _own_crontab()
        else:
            with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
                data = stream.read(MAX_CRONTAB_BYTES + 1)
        if len(data) > MAX_CRONTAB_BYTES:
            raise Invalid(f"{source} is over {MAX_CRONTAB_BYTES >> 20} MB. Split it.")
        return decode(data)
    except OSError as error:
        raise Invalid(f"{source} cannot be read: {error.strerror}. Name a crontab file.") from None
    except UnicodeError:
        raise Invalid(f"{source} is not Unicode text. Save it as UTF-8.") from None


def _own_crontab() -> bytes:
    import shutil
    import subprocess

    if not shutil.which("crontab"):
        raise Invalid("There is no `crontab` program here. Name a file, or - for standard input.")
    done = subprocess.run(["crontab", "-l"], capture_output=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        said = show.line(done.stderr.decode(errors="replace")).rstrip(".")
        raise Invalid(f"`crontab -l` failed: {said}. Name a file, or - for standard input.")
    return done.stdout


def _save(call: Call, entries: list["Entry"], scheduler: str, dry_run: bool) -> None:
    from antline.importers.files import save

    report = save(entries, Path(call.jobs or DEFAULT_JOBS), scheduler, dry_run)
    in_vain = report["skipped"] and not report["imported"] and not report["existing"]
    call.answer(report, lambda _: _tell(report, scheduler, dry_run), ok=not in_vain)


def _tell(report: "Report", scheduler: str, dry_run: bool) -> None:
    def say(word: str, colour: str, text: str, *details: str) -> None:
        print(show.paint(f"{word:<8}", colour), show.line(text))
        for detail in details:
            print(" " * 8, show.line(detail))

    for job in report["imported"]:
        say("new", show.GREEN, f"{job['origin']} → {job['file']}", *job["notes"])
    for old in report["existing"]:
        advice = ["It has changed since. To take the change, delete that job and import again."]
        say("present", show.DIM, f"{old['origin']} → {old['file']}", *advice * old["changed"])
    for left in report["skipped"]:
        say("skipped", show.YELLOW, f"{left['origin']}: {left['original']}", left["reason"])
    if not any(report.values()):
        print("There is nothing to import.")
        return
    jobs = counted(len(report["imported"]), "paused job")
    counts = [f"{jobs} to write" if dry_run else f"{jobs} written"]
    if report["existing"]:
        counts.append(f"{len(report['existing']):,} imported before")
    if report["skipped"]:
        counts.append(f"{len(report['skipped']):,} not carried over")
    print(f"\n{', '.join(counts)}.")
    if report["imported"] and not dry_run:
        print(f"Try one with `antline run JOB`, turn it off in {scheduler}, and remove `paused`.")
