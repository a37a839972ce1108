"""`source: {connection, table, by}`: the handler is called with each page of a window's rows."""

import inspect
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct, json, structs

from antline.actions import Handler, database, find
from antline.errors import Invalid
from antline.runner.attempts import event_loop
from antline.runner.context import Context
from antline.spec.parts import Source
from antline.spec.settings import Settings, load_settings
from antline.text import shorten
from antline.timing.instants import find_zone, instant

if TYPE_CHECKING:
    from antline.spec.job import Job

DIGEST_BYTES = 4 * 1024
"""Of all pages together. It travels in the checkpoint."""


class Progress(Struct, omit_defaults=True):
    """The task's checkpoint: where the finished pages end, and what they came to."""

    after: list[list[Any]] | None = None
    pages: int = 0
    rows: int = 0
    count: int = 0
    digest: str = ""
    own: Any = None
    """The handler's checkpoint within the next page."""

    def add(self, rows: int, result: object) -> None:
        said = result if isinstance(result, dict) else {}
        digest = result if isinstance(result, str) else said.get("digest")
        self.pages += 1
        self.rows += rows
        self.count += said["count"] if type(said.get("count")) is int else rows
        if digest:
            self.digest = shorten(f"{self.digest}\n{digest}".lstrip("\n"), DIGEST_BYTES)
        self.own = None


def load(spec: dict[str, Any], folder: Path) -> Handler:
    database.require()
    from antline.actions.database.keyset import Keyset

    handler = find(["handler"]).load(spec, folder)
    source = Source.model_validate(spec["source"])
    settings = load_settings(folder)
    zone = find_zone(spec.get("timezone", "UTC"))
    reading = f"Reading {source.table}"

    def run(event: Any, context: Context) -> dict[str, Any]:
        assert context.start and context.end
        window = instant(context.start), instant(context.end)
        origin = database.Database(source.connection, settings)
        with origin.connect(zone) as connection:
            with origin.errors(reading):
                keyset = Keyset(connection, source, window, zone)
                progress = _resume(event["detail"].pop("checkpoint", None), keyset.order)
                page = keyset.page(progress.after)
            _share_checkpoint(context, progress)
            result = None
            while size := len(page.rows):
                result = _call(handler, event, context, page.rows, progress.own)
                progress.add(size, result)
                if page.next is None:
                    break
                progress.after = page.next
                context.progress(progress.rows)
                context.settle(progress)
                with origin.errors(reading):
                    page = keyset.page(progress.after)
        if progress.pages > 1:
            context.progress(progress.rows, progress.rows)
        totals = {"count": progress.count, "rows": progress.rows, "pages": progress.pages}
        return totals | {"digest": progress.digest or None, "last": result}

    return run


def check(job: "Job", settings: Settings, folder: Path) -> dict[str, str]:
    assert job.source
    try:
        database.check([job.source.connection], settings)
    except Invalid as error:
        return {"source": str(error)}
    return {}


def _resume(checkpoint: object, order: list[str]) -> Progress:
    """From the start, if the job was edited so that the checkpoint no longer marks a place."""
    with suppress(ValueError):
        progress = json.decode(json.encode(checkpoint), type=Progress)
        if progress.after is None or [name for name, *_ in progress.after] == order:
            return progress
    return Progress()


def _share_checkpoint(context: Context, progress: Progress) -> None:
    """Keep the handler's checkpoint from replacing ours."""
    store = context.checkpoint
    vars(context)["checkpoint"] = lambda value: store(structs.replace(progress, own=value))


def _call(handler: Handler, event: Any, context: Context, rows: object, own: object) -> object:
    detail = event["detail"] | {"rows": rows} | ({} if own is None else {"checkpoint": own})
    result = handler(event | {"detail": detail}, context)
    return event_loop().run(result) if inspect.iscoroutine(result) else result
