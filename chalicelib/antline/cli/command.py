"""What all commands share: the store's options, `--json`, errors and exit statuses."""

import gc
import getpass
import inspect
import logging
import os
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer
from msgspec import json

from antline.cli import usage
from antline.errors import AntlineError, Invalid
from antline.spec.names import check_name

if TYPE_CHECKING:
    from antline.operations.scope import Scope
    from antline.spec.settings import Settings

Value = TypeVar("Value")
Function = Callable[..., None]

DEFAULT_JOBS, DEFAULT_STORE = "chalicelib/jobs", ".antline/ledger.db"


def _where(name: str, metavar: str, text: str) -> Any:
    help = f"{text} Or set ANTLINE_{name.upper()}."
    option = typer.Option(f"--{name}", metavar=metavar, help=help)
    return Annotated[str | None, option]


Jobs = _where("jobs", "DIR", f"The jobs folder; by default {DEFAULT_JOBS}.")
Store = _where(
    "store", "URL", f"A SQLite file (by default {DEFAULT_STORE}), postgresql://... or aws://STAGE."
)
App = _where("app", "NAME", "The app whose jobs and topics are meant.")
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Job = Annotated[str, typer.Argument(metavar="JOB", help="As `antline list` names it.")]
Start = Annotated[str, typer.Option("--from", metavar="TIME", help="In the job's zone.")]
End = Annotated[str, typer.Option("--to", metavar="TIME", help="This moment is left out.")]
MaybeStart = Annotated[
    str | None, typer.Option("--from", metavar="TIME", help="In the job's zone.")
]
MaybeEnd = Annotated[str | None, typer.Option("--to", metavar="TIME", help="This one is left out.")]


app = typer.Typer(
    cls=usage.Group,
    name="antline",
    help="Cron jobs, data windows and messages, with proof that none was missed.",
    no_args_is_help=True,
    epilog="init shop\nup\nverify orders-rollup\nbackfill --help",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_leading: dict[str, str | None] = {}
"""The options that were given before the command's name."""


@dataclass
class Call:
    jobs: str | None
    store: str | None
    app: str
    as_json: bool
    names_app: bool = False
    """The app was given, and is not just the default."""

    @property
    def folder(self) -> Path:
        if self.jobs and not Path(self.jobs).is_dir():
            raise Invalid(f"There is no folder {self.jobs}. Check --jobs and ANTLINE_JOBS.")
        return Path(self.jobs or DEFAULT_JOBS)

    @property
    def project_folder(self) -> Path:
        """The jobs folder, for a command that is nothing without one."""
        if not self.folder.is_dir():
            raise Invalid(
                f"There is no folder {DEFAULT_JOBS} here. Go to your project, name its jobs "
                "with --jobs, or make one: antline init"
            )
        return self.folder

    @property
    def settings(self) -> "Settings":
        from antline.spec.settings import load_settings

        return load_settings(self.folder)

    def open(
        self, intent: Literal["read", "change", "start"] = "read", load: bool = True
    ) -> "Scope":
        """Only a command that starts work, in a project, creates the default store."""
        from antline.backends import connect
        from antline.ledger import Ledger
        from antline.operations import apps
        from antline.operations.scope import Scope
        from antline.operations.sync import refresh

        store, is_project = self.store or DEFAULT_STORE, self.folder.is_dir()
        if self.store is None and not Path(store).exists():
            if intent == "change" and is_project:
                raise Invalid(
                    f"There is no store at {store}, so nothing has run here yet. Start with "
                    "`antline up`, or name another store, as in --store aws://prod."
                )
            if not is_project:
                raise Invalid(
                    f"There is no store at {store}. Name one with --store, as in aws://prod; "
                    "or go to your project, and start it with `antline up`."
                )
            store = ":memory:" if intent == "read" else store
        is_new = "://" not in store and not Path(store).expanduser().exists()
        scope = Scope(Ledger(connect(store)), self.app, user())
        if intent != "read" or (is_new and self.store):
            note(f"Store: {scope.ledger.backend.name}{' (new)' if is_new else ''}")
        if load and is_project and not scope.ledger.backend.shared:
            refresh(scope, self.folder)
        if load and intent != "start" and self.app != "default":
            apps.show(scope, self.app)  # It refuses a name that nothing has used.
        return scope

    def answer(self, value: Value, show: Callable[[Value], None], ok: bool = True) -> None:
        if self.as_json:
            sys.stdout.buffer.write(json.format(json.encode(value)) + b"\n")
        else:
            show(value)
        if not ok:
            raise typer.Exit(1)


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def command(
    panel: str | None = None,
    name: str | None = None,
    *,
    examples: tuple[str, ...] = (),
    group: typer.Typer = app,
    default: bool = False,
) -> Callable[[Function], Function]:
    """Register a function whose first parameter is a `Call`, and whose others are its options."""

    def register(function: Function) -> Function:
        def invoke(*, as_json: bool, **options: Any) -> None:
            where = {
                key: options.pop(key)
                or _leading.get(key)
                or os.environ.get(f"ANTLINE_{key.upper()}")
                for key in ("jobs", "store", "app")
            }
            try:
                app = check_name("app", where["app"] or "default").lower()
                jobs, store = where["jobs"] or None, where["store"] or None
                function(Call(jobs, store, app, as_json, bool(where["app"])), **options)
            except AntlineError as error:
                note(str(error))
                if as_json:
                    print(json.encode({"error": str(error)}).decode())
                raise typer.Exit(2 if isinstance(error, Invalid) else 1) from None

        own = [*inspect.signature(function).parameters.values()][1:]
        shared = [
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
            for key, kind, default in (
                ("as_json", AsJson, False), ("jobs", Jobs, None),
                ("store", Store, None), ("app", App, None),
            )
        ]  # fmt: skip
        invoke.__signature__ = inspect.Signature(own + shared)  # type: ignore[attr-defined]
        invoke.__annotations__ = {}
        group.command(
            name or function.__name__,
            help=function.__doc__,
            cls=usage.Command,
            epilog="\n".join(examples),
            rich_help_panel=panel,
        )(invoke)
        if default:
            usage.defaults[str(group.info.name)] = name or function.__name__
        return function

    return register


def subcommands(name: str, panel: str, help: str) -> typer.Typer:
    group = typer.Typer(
        name=name, help=help, no_args_is_help=True, cls=usage.Group, rich_markup_mode=None
    )
    app.add_typer(group, rich_help_panel=panel)
    return group


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"antline {version('antline')}")
        raise typer.Exit


@app.callback()
def _before(
    jobs: Jobs = None,  # type: ignore[valid-type]
    store: Store = None,  # type: ignore[valid-type]
    app: App = None,  # type: ignore[valid-type]
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show it.")
    ] = False,
) -> None:
    _leading.update(jobs=jobs, store=store, app=app)


def user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return f"uid {os.getuid()}"


def run() -> None:
    gc.set_threshold(20_000)  # Records are many and hold no cycles, so there is little to find.
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
