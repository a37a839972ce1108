"""`sql: TEXT`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from antline.actions import Handler, database
from antline.actions.database.script import parse
from antline.errors import Invalid
from antline.runner.context import Context
from antline.spec.settings import Settings, load_settings
from antline.text import counted
from antline.timing.instants import find_zone

if TYPE_CHECKING:
    from antline.spec.job import Job


def load(spec: dict[str, Any], folder: Path) -> Handler:
    database.require()
    from antline.actions.database.session import Session

    statements = parse(spec["sql"], spec.get("connection"))
    settings = load_settings(folder)
    zone = find_zone(spec.get("timezone", "UTC"))

    def run(event: Any, context: Context) -> dict[str, Any]:
        with Session(context, zone) as session:
            session.run(statements, settings)
        totals = {"read": session.queried, "changed": session.changed}
        said = [f"{counted(n, 'row')} {verb}" for verb, n in totals.items() if n]
        digest = ", ".join(said) or None
        return {"count": session.queried, "changed": session.changed, "digest": digest}

    return run


def check(job: "Job", settings: Settings, folder: Path) -> dict[str, str]:
    try:
        statements = parse(job.sql or "", job.connection)
        database.check(dict.fromkeys(each.connection for each in statements), settings)
    except Invalid as error:
        return {"sql": str(error)}
    return {}
