"""Writing entries into the jobs folder: paused, checked, once each, and over nothing."""

import hashlib
import json
import re
import sys
import unicodedata
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, TypedDict

from antline.errors import Invalid, Refused
from antline.importers import layout
from antline.importers.entry import Entry
from antline.spec import yaml
from antline.spec.build import parse_job
from antline.spec.catalog import load_catalog
from antline.spec.credentials import mask
from antline.spec.document import read_text
from antline.spec.fingerprint import list_files
from antline.spec.problem import Broken
from antline.spec.settings import Settings, load_settings

LONGEST_NAME = 64

# What cancels a default that would change how a job runs. Any other default gets a note.
_NEUTRAL = {
    **dict.fromkeys(("quiet", "workdays", "expires", "jitter", "max_errors"), "off"),
    "overlap": "skip",
    "on_crash": "retry",
    "stages": "all",
}
# It sits in a comment, so it follows a job through edits, renames and moves.
_STAMP = re.compile(r"^# import-id: (\w+)-(\w+)", re.MULTILINE)


class Item(TypedDict):
    origin: str
    line: int | None
    original: str


class Written(Item):
    name: str
    file: str
    notes: list[str]


class Existing(Item):
    file: str
    changed: bool


class Skipped(Item):
    reason: str


class Report(TypedDict):
    imported: list[Written]
    existing: list[Existing]
    skipped: list[Skipped]


def save(entries: list[Entry], folder: Path, scheduler: str, dry_run: bool = False) -> Report:
    settings, stamps = load_settings(folder), _stamps(folder)
    taken = {"antline", *load_catalog(folder, None).files, *(p.stem for p in folder.glob("*"))}
    taken = {name.lower() for name in taken}
    report = Report(imported=[], existing=[], skipped=[])
    for entry in entries:
        item = Item(origin=entry.origin, line=entry.line, original=mask(entry.original))
        identity, version = _digest(entry.identity), _digest([entry.keys, entry.policies])[:6]
        if not entry.refusal and identity in stamps:
            file, earlier = stamps[identity]
            report["existing"].append({**item, "file": file, "changed": earlier != version})
            continue
        try:
            if entry.refusal:
                raise Invalid(entry.refusal)
            name = _free_name(entry.names, taken)
            text, notes = _compose(entry, name, settings, scheduler, f"{identity}-{version}")
        except Invalid as error:
            report["skipped"].append({**item, "reason": _reason(error)})
            continue
        path = folder / f"{name}.yaml"
        if not dry_run:
            _create(path, text)
        taken.add(name)
        report["imported"].append({**item, "name": name, "file": str(path), "notes": notes})
    return report


def _stamps(folder: Path) -> dict[str, tuple[str, str]]:
    """The file and the version of each entry that was imported before."""
    stamps = {}
    for file in list_files(folder):
        with suppress(Invalid):  # `check` reports a file that cannot be read.
            for identity, version in _STAMP.findall(read_text(folder / file)):
                stamps[identity] = str(folder / file), version
    return stamps


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def _free_name(wishes: list[str], taken: set[str]) -> str:
    base = next(filter(None, map(_slug, wishes)), "job")
    names = (base if number == 1 else f"{base}-{number}" for number in count(1))
    return next(name for name in names if name not in taken)


def _slug(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text.lower()).replace("'", "")
    encoding = sys.getfilesystemencoding()  # The name is a file's too.
    plain = plain.encode(encoding, "ignore").decode(encoding)
    slug = "-".join(re.findall(r"\w+", plain)).lower()
    # In bytes, which is how a file's name is limited.
    cut = slug.encode()[:LONGEST_NAME].decode(errors="ignore")
    return slug if cut == slug else cut.rpartition("-")[0] or cut


def _compose(
    entry: Entry, name: str, settings: Settings, scheduler: str, stamp: str
) -> tuple[str, list[str]]:
    """The file's text, which the loader has read back, and its notes."""
    main = {"name": name, **entry.keys, "paused": True}
    shaped = _shaped_by_defaults(main | entry.policies, settings)
    cancelled = {key: _NEUTRAL[key] for key in shaped if key in _NEUTRAL}
    notes = list(entry.notes)
    if kept := ", ".join(f"`{key}`" for key in shaped if key not in _NEUTRAL):
        notes.append(f"It takes {kept} from `defaults` in antline.yaml.")

    text = layout.comment(f"Imported from {entry.origin}:", wrap=False)
    text += layout.comment(f"  {mask(entry.original)}", wrap=False)
    text += layout.comment(f"import-id: {stamp} (keeps it from being imported again)")
    text += "".join(layout.comment(f"Note: {note}") for note in notes) + layout.mapping(main)
    text += f"\n# To behave as under {scheduler}.\n{layout.mapping(entry.policies)}"
    if cancelled:
        text += f"\n# To cancel `defaults` in antline.yaml.\n{layout.mapping(cancelled)}"

    job = parse_job(yaml.parse(text, 1)[0], settings).model_dump(mode="json")
    for key in ("command", "env", "event"):
        if key in main and job[key] != main[key]:
            raise Invalid(
                f"A job's `{key}` cannot hold its value unchanged. Write the job by hand."
            )
    return text, notes


def _shaped_by_defaults(keys: dict[str, Any], settings: Settings) -> list[str]:
    alone = parse_job(keys, Settings()).model_dump()
    if not settings.defaults:
        return []
    among = parse_job(keys, settings).model_dump()
    return [key for key in settings.defaults if alone[key] != among[key]]


def _reason(error: Invalid) -> str:
    if isinstance(error, Broken):
        return " ".join(problem.message for problem in error.problems)
    return str(error)


def _create(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise Refused(
            f"{path} cannot be written: {error.strerror}. Fix that and import again; the jobs"
            " that were written are not repeated."
        ) from None
