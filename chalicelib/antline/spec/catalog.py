"""A jobs folder, loaded: the jobs that can run, and what stops each of the others."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from antline.errors import Invalid
from antline.spec.build import build_job
from antline.spec.discovery import discover
from antline.spec.document import Document, read_documents
from antline.spec.fingerprint import fingerprint, list_files
from antline.spec.handlers import Handlers
from antline.spec.job import Job
from antline.spec.keys import BadKey, at_key, fold
from antline.spec.names import check_name
from antline.spec.problem import Broken, Problem, faults
from antline.spec.relations import relation_faults
from antline.spec.settings import Settings, is_settings_file, load_settings


@dataclass
class Catalog:
    jobs: dict[str, Job] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # By name, for good and bad jobs alike.
    problems: list[Problem] = field(default_factory=list)
    settings: Settings = field(default_factory=Settings)
    settings_broken: bool = False
    registrar: str | None = None  # The label of the agents that have these files.
    elsewhere: set[str] = field(default_factory=set)  # Valid jobs of other stages.
    fingerprint: str | None = None  # Of the folder, just before it was read.
    documents: dict[str, Document] = field(default_factory=dict)

    def problem(self, job: str, key: str, fix: str, value: object = None) -> Problem:
        """One that is found after loading, at the line of its key."""
        return self.documents[job].problem(BadKey((key,), fix, value), job)


def load_catalog(
    folder: Path, stage: str | None = "local", centre: Settings | None = None
) -> Catalog:
    """Load every job that can be loaded. With no stage, `stages` excludes none.

    An agent's jobs deliver to the channels of its `centre`, which does the sending.
    """
    catalog = Catalog(fingerprint=fingerprint(folder))
    try:
        catalog.settings = load_settings(folder)
    except Broken as error:
        catalog.settings_broken = True
        catalog.problems += error.problems
    if centre:
        chat = {key: getattr(centre, key) for key in ("channels", "alerts", "default_channel")}
        catalog.settings = catalog.settings.model_copy(update=chat)
    first = len(catalog.problems)

    files = list_files(folder)
    documents = catalog.documents = _name_documents(_read(folder, files, catalog), catalog)
    jobs = _build(documents, Handlers(folder, files), stage, catalog)
    stopped = set()
    for name, fault in relation_faults(jobs, catalog.files, stage):
        catalog.problems.append(documents[name].problem(fault, name))
        stopped.add(name)
    for name, job in jobs.items():
        if name not in stopped and job.runs_in(stage):
            catalog.jobs[name] = job
        elif name not in stopped:
            catalog.elsewhere.add(name)

    catalog.problems[first:] = sorted(catalog.problems[first:], key=lambda p: (p.file, p.line or 0))
    return catalog


def _read(folder: Path, files: list[str], catalog: Catalog) -> list[Document]:
    documents = []
    for file in files:
        if file.endswith("/"):
            fix = "The folder is missing or cannot be read. Check its path and permissions."
            catalog.problems.append(Problem(str(folder / file), None, None, None, fix))
        elif file.lower().endswith((".yaml", ".yml")) and not is_settings_file(file):
            documents += read_documents(folder, file)
    return documents + discover(folder, [file for file in files if file.endswith(".py")])


def _name_documents(documents: list[Document], catalog: Catalog) -> dict[str, Document]:
    """Those that have a valid name, all to themselves."""
    namesakes: dict[str, list[tuple[str, Document]]] = defaultdict(list)
    for document in documents:
        try:
            name = _name(document)
        except BadKey as error:
            catalog.problems.append(document.problem(document.fault or error))
        else:
            namesakes[name.lower()].append((name, document))
    named = {}
    for group in namesakes.values():
        name, document = group[0]
        catalog.files[name] = document.file
        if len(group) == 1:
            named[name] = document
            continue
        for index, (spelling, document) in enumerate(group):
            other = group[0 if index else 1][1]
            line = other.lines.get(("name",), other.line) or 1
            fix = f"The job at {other.file}:{line} has this name too. Give each its own `name`."
            fault = document.fault or BadKey(("name",), fix, spelling)
            catalog.problems.append(document.problem(fault, name))
    return named


def _name(document: Document) -> str:
    data = document.data if isinstance(document.data, dict) else {}
    written = next((value for key, value in data.items() if value and fold(key) == "name"), None)
    name = written or document.name or ""
    try:
        return check_name("job", str(name))
    except Invalid as error:
        origin = "" if written else " It is taken from the file's name; add a `name` key."
        raise BadKey(("name",), f"{error}{origin}", name) from None


def _build(
    documents: dict[str, Document], handlers: Handlers, stage: str | None, catalog: Catalog
) -> dict[str, Job]:
    jobs = {}
    spellings = {name.lower(): name for name in catalog.files}
    for name, document in documents.items():
        try:
            data = document.mapping()
            if catalog.settings_broken:
                raise BadKey((), f"{name} is stopped, as antline.yaml is broken. Fix that file.")
            job = build_job(data, catalog.settings, name, spellings)
            # An agent, or another stage, has its own packages.
            if job.handler and not job.agent and job.runs_in(stage):
                with at_key("handler", job.handler):
                    handlers.check(job.handler)
            jobs[name] = job
        except (BadKey, ValidationError) as error:
            catalog.problems += [document.problem(fault, name) for fault in faults(error)]
    return jobs
