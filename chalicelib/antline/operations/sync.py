"""Bringing the ledger into line with the job files."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from antline.engine import agenda, alerts, effects, keys
from antline.engine.desk import Desk, remember
from antline.engine.records import Head
from antline.ledger import Draft
from antline.ledger.ledger import PATIENCE_SECONDS
from antline.operations import apps, definitions, rollout
from antline.operations.scope import Scope
from antline.spec.fingerprint import fingerprint

if TYPE_CHECKING:
    from antline.spec.catalog import Catalog

AT_ONCE = 500


class Change(NamedTuple):
    job: str
    kind: Literal["add", "change", "error", "remove"]
    file: str | None
    reason: str = ""


def refresh(scope: Scope, folder: Path) -> "Catalog | None":
    """Load the folder, unless it is just as it was when it last loaded without a problem.

    Another app's folder is not loaded: a slip in `--app` would make every job run twice.
    """
    if scope.ledger.read().get(keys.loaded(scope.app), str) == fingerprint(folder):
        return None
    if not adopt(scope, folder, shared=False):
        return None
    from antline.spec.catalog import load_catalog

    catalog = load_catalog(folder)
    load(scope, catalog)
    return catalog


def load(scope: Scope, catalog: "Catalog") -> list[Change]:
    """Sync, and spare later commands the reading of files that are sound and unchanged."""
    changes = sync(scope, catalog)
    if not catalog.problems:
        scope.ledger.change(lambda draft: draft.put(keys.loaded(scope.app), catalog.fingerprint))
    return changes


def adopt(scope: Scope, folder: Path, *, shared: bool) -> bool:
    """Note that a folder holds this app's jobs. Unless `shared`, not if it holds another's."""

    def decide(draft: Draft) -> bool:
        key = keys.folder(ascii(str(folder.resolve())))
        owners = draft.get(key, list[str], guard=True) or []
        if scope.app not in owners and (shared or not owners):
            draft.put(key, owners := [*owners, scope.app])
        return scope.app in owners

    return scope.ledger.change(decide)


def sync(
    scope: Scope, catalog: "Catalog", term: rollout.Term | None = None, most: int | None = None
) -> list[Change]:
    """With a term, nothing is written once other files have taken the place of these."""

    def decide(change: Change, draft: Draft) -> None:
        if term is None or rollout.current(draft, scope.app) == term:
            apply(scope, catalog, change, draft)

    changes = compare(scope, catalog)[:most]
    if changes:
        scope.ledger.change(lambda draft: draft.delete(keys.loaded(scope.app)))
        scope.ledger.change(lambda draft: apps.enrol(draft, scope.app))
    for first in range(0, len(changes), AT_ONCE):
        decisions = [partial(decide, change) for change in changes[first : first + AT_ONCE]]
        scope.ledger.change_all(decisions, PATIENCE_SECONDS)
    return changes


def compare(scope: Scope, catalog: "Catalog") -> list[Change]:
    heads = {head.name.lower(): head for head in scope.heads()}
    filed = {n: h for n, h in heads.items() if h.file and h.registrar == catalog.registrar}
    changes: dict[str, Change | None] = {}
    foreign = {name: head for name, head in heads.items() if name not in filed}
    clashes = _clashes(catalog, foreign)
    for name, job in catalog.jobs.items():
        if name in clashes:
            continue
        head, file = heads.get(name.lower()), catalog.files[name]
        wanted = remember(job, definitions.serialise(job)), file, None
        is_same = head and (head.version, head.file, head.stopped) == wanted
        changes[name.lower()] = None if is_same else Change(name, "change" if head else "add", file)
    for name, source, reason in [*clashes.values(), *_errors(catalog, filed)]:
        if name.lower() in foreign:  # That job runs on, and the fault is listed beside it.
            name = f"{source}:{name}".replace("#", "_")
        head = heads.get(name.lower())
        change = None if head and head.error == reason else Change(name, "error", source, reason)
        changes.setdefault(name.lower(), change)
    for name, head in filed.items():
        if name not in changes and not head.retired:
            elsewhere = head.name in catalog.elsewhere
            reason = "It runs in other stages." if elsewhere else "Its file no longer defines it."
            changes[name] = Change(head.name, "remove", head.file, reason)
    # Removals first, so that a renamed job finds its topic free.
    return sorted(filter(None, changes.values()), key=lambda change: change.kind != "remove")


def apply(scope: Scope, catalog: "Catalog", change: Change, draft: Draft) -> Desk:
    desk = definitions.open_or_create(draft, scope.app, change.job)
    head = desk.head
    if desk.item and (not head.file or head.registrar != catalog.registrar):
        return desk  # The API has taken the name since the comparison. The next one reports it.
    head.file, head.registrar = change.file, catalog.registrar
    if change.kind == "error":
        head.error, head.retired = change.reason, None
        _report(desk, catalog)
    elif change.kind == "remove":
        definitions.retire(desk, change.reason)
    else:
        definitions.define(desk, catalog.jobs[change.job])
    if head.retired and head.version is None:
        draft.delete(keys.head(head.app, head.name))  # It was only ever a broken file.
    else:
        agenda.save(desk, scope.ledger.backend.grace)
    scope.audit(draft, f"load: {change.kind}", change.job)
    return desk


def _clashes(
    catalog: "Catalog", foreign: dict[str, Head]
) -> dict[str, tuple[str, str | None, str]]:
    """The jobs that would take the name or the topic of one that these files do not define."""
    consumers = {h.timing: h for h in foreign.values() if h.trigger == "topic" and not h.retired}
    clashes: dict[str, tuple[str, str | None, str]] = {}
    for name, job in catalog.jobs.items():
        if rival := foreign.get(name.lower()) or consumers.get(job.topic or ""):
            file, key = catalog.files[name], "name" if name.lower() in foreign else "topic"
            origin = f"from {rival.file}" if rival.file else "made through the API"
            fix = f"Change the {key} here; or remove that job, and load this file again."
            clashes[name] = name, file, f"{file}: {rival.name}, {origin}, has this {key}. {fix}"
    return clashes


def _errors(catalog: "Catalog", filed: dict[str, Head]) -> list[tuple[str, str | None, str]]:
    """The job, file and text of each problem. One that names no job stops all of its file's."""
    errors: list[tuple[str, str | None, str]] = []
    known = {name.lower() for name in catalog.jobs}
    for problem in catalog.problems:
        if problem.job:
            errors.append((problem.job, problem.file, str(problem)))
            continue
        stopped = [
            (head.name, head.file, str(problem))
            for name, head in filed.items()
            if name not in known and not head.retired
            if catalog.settings_broken or head.file == problem.file
        ]
        stem = Path(problem.file).stem.replace("#", "_")
        errors += stopped or [
            (
                problem.file.replace("#", "_") if stem.lower() in known else stem,
                problem.file,
                str(problem),
            )
        ]
    return errors


def _report(desk: Desk, catalog: "Catalog") -> None:
    text = f"It cannot run until this is fixed:\n{desk.head.error}\nTo try a fix: antline check"
    if desk.head.version:
        alerts.raise_alarm(desk, "invalid", "error", text)
    elif catalog.settings.alerts and desk.item is None:
        notices = alerts.notice(desk, catalog.settings.alerts, "error", text)
        effects.notify(desk.draft, desk.head.app, notices)
