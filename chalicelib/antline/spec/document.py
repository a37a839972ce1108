"""One job, or the settings, as written: its keys, and the line of each."""

import re
import stat
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from antline.spec.keys import BadKey, KeyPath, fold
from antline.spec.problem import Problem
from antline.text import decode

MAX_FILE_BYTES = 16 * 1024 * 1024

# No YAML value can hold such a line, so a file splits there even if one of its parts is broken.
_MARKER = re.compile(r"^(?=---(?:\s|$))", re.MULTILINE)
_VERSION = re.compile(r"^%YAML .*", re.MULTILINE)
_NAME = re.compile(r"""^name *:[ \t]*["']?([\w.-]+)""", re.MULTILINE | re.IGNORECASE)


@dataclass(slots=True)
class Document:
    file: str
    line: int | None = None
    name: str | None = None  # The job's name as far as it can be told, if `data` gives none.
    data: Any = None
    lines: dict[KeyPath, int] = field(default_factory=dict)  # By path of folded keys.
    fault: BadKey | None = None  # Why it could not be read.

    def mapping(self) -> dict[str, Any]:
        if self.fault:
            raise self.fault
        if isinstance(self.data, list):
            raise BadKey((), "This is a list. Write `key: value` lines, and `---` between jobs.")
        if not isinstance(self.data, dict):
            raise BadKey((), "Write `key: value` lines, with a space after each colon.")
        return self.data

    def problem(self, fault: BadKey, job: str | None = None) -> Problem:
        path = tuple(map(fold, fault.path))
        while path and path not in self.lines:
            path = path[:-1]
        return Problem.of(fault, self.file, self.lines.get(path, self.line), job)


def read_documents(folder: Path, file: str) -> list[Document]:
    """The documents of a YAML file, without the empty ones. A broken one has its `fault`."""
    from antline.spec import yaml  # Reading jobs from the ledger needs no parser.

    stem = Path(file).stem
    try:
        text = _VERSION.sub("", read_text(folder / file))
    except BadKey as fault:
        return [Document(file, name=stem, fault=fault)]
    documents, line = [], 1
    for part in _MARKER.split(text):
        document = Document(file, line, stem)
        try:
            document.data, document.lines = yaml.parse(part, line)
        except yaml.BadYaml as fault:
            document.fault, document.line = fault, fault.line
            if named := _NAME.search(part):
                document.name = named[1]
        if document.fault or document.data is not None:
            documents.append(document)
        line += part.count("\n")
    return documents


def read_text(path: Path) -> str:
    try:
        return decode(read_bytes(path))
    except UnicodeError:
        raise BadKey((), "The file is not Unicode text. Save it as UTF-8.") from None


def read_bytes(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # Reading a pipe would never end.
            raise BadKey((), "It is not a regular file. Remove it.")
        if status.st_size > MAX_FILE_BYTES:
            raise BadKey((), f"The file is over {MAX_FILE_BYTES >> 20} MB. Split it, or move it.")
        return path.read_bytes()
    except OSError as error:
        raise BadKey((), f"It cannot be read: {error.strerror}. Fix that, or remove it.") from None
