"""Commands that stop, move and back up the whole ledger."""

from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated, cast

import typer

from antline.cli import show
from antline.cli.command import DEFAULT_STORE, Call, command, note, user
from antline.cli.usage import KEEP, LOOK
from antline.errors import Invalid
from antline.text import counted
from antline.timing.durations import Duration

if TYPE_CHECKING:
    from antline.migration.backup import Backup, Restored
    from antline.migration.census import Report
    from antline.migration.custody import Custody
    from antline.operations.maintenance import Drained
    from antline.operations.status import Status

File = Annotated[Path, typer.Argument(metavar="FILE", show_default=False)]
MODES = {"open": "open", "intake": "frozen for new work", "frozen": "frozen"}
BACKLOG = {
    "running": ("task", "running"),
    "waiting": ("task", "waiting"),
    "due": ("task", "due"),
    "backfills": ("backfill", "under way"),
    "topics": ("topic", "with messages"),
    "prepared": ("notification", "to send"),
    "starting": ("notification", "being sent"),
    "unknown": ("notification", "unknown"),
}


@command(KEEP, examples=("freeze", "freeze --intake --app shop"))
def freeze(
    call: Call,
    intake: Annotated[
        bool, typer.Option("--intake", help="Accept nothing new, but finish the rest.")
    ] = False,
) -> None:
    """Start no task and send nothing, until `unfreeze`. With --app, only in that app."""
    from antline.operations import maintenance

    call.answer(maintenance.freeze(call.open("change"), intake, not call.names_app), _show_status)


@command(KEEP, examples=("unfreeze --store aws://prod",))
def unfreeze(call: Call) -> None:
    """End a freeze. Windows catch up, and a schedule does as its `missed` says."""
    from antline.operations import maintenance

    call.answer(maintenance.unfreeze(call.open("change"), not call.names_app), _show_status)


@command(KEEP, examples=("drain --timeout 1h",))
def drain(
    call: Call,
    timeout: Annotated[str, typer.Option(metavar="DURATION", help="How long to wait.")] = "15m",
) -> None:
    """After a freeze, wait for what is still under way, and list what is left."""
    from antline.operations import maintenance

    def tell(view: "Drained") -> None:
        rows = [
            [each["kind"], each["app"], each["job"] or "", each["id"] or ""]
            for each in view["left"] + view["unknown"]
        ]
        show.table(["left", "app", "job", "id"], rows, "Nothing is left.")
        if view["unknown"]:
            note("Look in the room, then run: antline outbox settle ID --as delivered|failed")

    patience = 0 if timeout.strip() in ("0", "0s") else Duration.parse(timeout).ms / 1000
    scope, whole = call.open("change"), not call.names_app
    view = maintenance.drain(scope, whole)
    if view["mode"] == "open":
        note("Nothing is frozen, so more may start at any time. First: antline freeze")
    if patience and not view["drained"]:
        note(f"Waiting up to {timeout} for {counted(len(view['left']), 'thing')} to finish.")
        view = maintenance.drain(scope, whole, patience)
    call.answer(view, tell, ok=view["drained"])


@command(LOOK, examples=("status --store aws://prod",))
def status(call: Call) -> None:
    """The ledger's identity and mode, its last tick, its backlog and its workers."""
    from antline.operations.status import status

    call.answer(status(call.open(), not call.names_app), _show_status)


@command(
    KEEP, examples=("migrate --to aws://prod", "migrate --to aws://prod --execute --expect DIGEST")
)
def migrate(
    call: Call,
    to: Annotated[
        str | None, typer.Option(metavar="STORE", help="Without it, upgrade the format in place.")
    ] = None,
    execute: Annotated[bool, typer.Option("--execute", help="Do it, and not just check.")] = False,
    expect: Annotated[
        str | None, typer.Option(metavar="DIGEST", help="The digest that the check gave.")
    ] = None,
    abandon: Annotated[
        bool, typer.Option("--abandon", help="Give up a move that was interrupted.")
    ] = False,
) -> None:
    """Move a frozen ledger to another store, or upgrade it. By default, only check."""
    from antline.migration import move, upgrade

    def tell(report: "Report") -> None:
        _show_contents(report)
        if report["block_reasons"]:
            print("Not ready:", *report["block_reasons"], sep="\n  ")
        elif not report["done"]:
            where = f" --store {quote(source.name)}" * bool(call.store)
            where += f" --to {quote(target.name)}" if target else ""
            print(f"Ready. Run: antline migrate{where} --execute --expect {report['digest']}")
        elif target:
            print(f"Moved. To start it there: antline unfreeze --store {quote(target.name)}")
        else:
            print("The ledger has this program's format. To start it: antline unfreeze")

    if execute != (expect is not None):
        raise Invalid("Give --execute and --expect DIGEST together. The check prints the digest.")
    if abandon and (to or execute):
        raise Invalid("--abandon takes no other option. Leave out --to and --execute.")
    if to is not None and not to.strip():
        raise Invalid("--to is empty. Name a store, as in aws://prod.")
    source = _source(call, announce=execute or abandon)
    if abandon:
        move.abandon(source)
        return call.answer({"store": source.name}, lambda _: print("The ledger stays here."))
    digest = None if expect is None else expect.strip().lower()
    target = _custody(to, create=execute) if to else None
    report = move.move(source, target, digest) if target else upgrade.upgrade(source, digest)
    return call.answer(report, tell, ok=report["ready"])


@command(KEEP, examples=("backup ledger.backup",))
def backup(call: Call, file: File) -> None:
    """Write the whole ledger to a file. One that is busy has to be frozen first."""
    from antline.migration.backup import backup

    def tell(view: "Backup") -> None:
        _show_contents(view)
        print(f"Written to {view['file']}.")

    call.answer(backup(_source(call), file.expanduser()), tell)


@command(KEEP, examples=("restore ledger.backup --store new.db",))
def restore(call: Call, file: File) -> None:
    """Put a backup into an empty store. The ledger starts frozen."""
    from antline.migration.backup import restore

    def tell(view: "Restored") -> None:
        _show_contents(view)
        print("Restored, and frozen.", *view["may_repeat"], sep="\n  ")
        print("Make sure that the original no longer runs, then: antline unfreeze")

    _whole_only(call)
    if not (file := file.expanduser()).is_file():
        raise Invalid(f"There is no file {file}. Name one that `antline backup` wrote.")
    store = _custody(call.store or DEFAULT_STORE, create=True)
    note(f"Store: {store.name}")
    call.answer(restore(file, store, user()), tell)


def _source(call: Call, announce: bool = False) -> "Custody":
    """Not through `call.open`, which would load job files and refuse a sealed ledger."""
    _whole_only(call)
    source = _custody(call.store or DEFAULT_STORE, create=False)
    if announce:
        note(f"Store: {source.name}")
    return source


def _whole_only(call: Call) -> None:
    if call.names_app:
        note(f"This is about the whole ledger, and not only the app {call.app}.")


def _custody(store: str, create: bool) -> "Custody":
    from antline.backends import connect
    from antline.migration.custody import Custody

    backend = connect(store, create=create)
    return Custody(backend, backend.clock.now())


def _show_contents(view: "Report | Backup") -> None:
    _show_fields(
        digest=view["digest"],
        items=", ".join(f"{count:,} {kind}" for kind, count in view["counts"].items()) or "none",
    )


def _show_status(view: "Status") -> None:
    mode = MODES[view["mode"]]
    if view["since"]:
        mode += f", by {view['by']} since {show.when(view['since'], 'UTC')} UTC"
    age, online = view["tick_age"], [each for each in view["workers"] if each["online"]]
    counts = cast(dict[str, int], view["backlog"])
    backlog = [
        f"{counted(counts[kind], noun)} {words}"
        for kind, (noun, words) in BACKLOG.items()
        if counts[kind]
    ]
    _show_fields(
        store=view["store"],
        ledger=f"{view['id']}, format {view['format']}",
        app=view["app"],
        mode=mode,
        apps=", ".join(f"{app} is {MODES[each]}" for app, each in view["frozen_apps"].items()),
        tick="never" if age is None else f"{show.seconds(round(age))} ago",
        jobs=f"{view['jobs']:,}",
        backlog=", ".join(backlog) or "none",
        workers=", ".join(f"{w['name']} ({w['running']} running)" for w in online) or "none listed",
    )
    if view["out_of_step"]:
        jobs = counted(view["out_of_step"], "job")
        print(f"The last freeze or unfreeze has not reached {jobs}. Run it again.")


def _show_fields(**fields: str | None) -> None:
    for name, text in fields.items():
        if text:
            print(show.paint(f"{name.capitalize():<8}", show.DIM), show.line(text))
