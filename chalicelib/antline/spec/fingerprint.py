"""Which files of a jobs folder count, and a quick way to notice that one has changed."""

import os
from contextlib import suppress
from hashlib import blake2b, file_digest
from pathlib import Path

_SUFFIXES = (".yaml", ".yml", ".py")
_HIDDEN = (".", "#", "~")  # Also the locks and backups of editors, and macOS's `._` files.
_FOREIGN = {"__pycache__", "__MACOSX", "node_modules", "site-packages"}


def fingerprint(folder: Path) -> str:
    """Changes when a job file, the settings or a handler is added, edited, moved or removed."""
    stamps = [root := os.fspath(folder.resolve())]
    for file in list_files(folder):
        try:
            stat = os.stat(f"{root}/{file}")  # noqa: PTH116 - a Path for each would double the time.
        except OSError:
            stamps.append(file)
        else:
            stamps.append(f"{file} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}")
    return blake2b(os.fsencode("\0".join(stamps)), digest_size=16).hexdigest()


def digest(folder: Path) -> str:
    """Of the files' names and contents, so it is the same for every copy of the folder."""
    whole = blake2b(digest_size=8)
    for file in list_files(folder):
        whole.update(os.fsencode(file) + b"\0")
        with suppress(OSError):  # Loading the jobs reports it.
            if (folder / file).is_file():
                with (folder / file).open("rb") as contents:
                    whole.update(file_digest(contents, blake2b).digest())
    return whole.hexdigest()


def list_files(folder: Path) -> list[str]:
    """The relative paths of YAML and Python files, sorted.

    A folder that cannot be listed is given too, with a closing slash, so that it is reported.
    """
    files: list[str] = []
    seen: set[Path] = set()  # Links may lead to one folder twice, or in a circle.
    pending = [""]
    while pending:
        prefix = pending.pop()
        try:
            if (real := (folder / prefix).resolve()) in seen:
                continue
            seen.add(real)
            with os.scandir(real) as entries:
                for entry in entries:
                    name = entry.name
                    if name.startswith(_HIDDEN) or name in _FOREIGN:
                        continue
                    if _is_folder(entry):
                        pending.append(f"{prefix}{name}/")
                    elif name.lower().endswith(_SUFFIXES):
                        files.append(prefix + name)
        except OSError:
            files.append(prefix or "./")
        pending.sort(reverse=True)
    return sorted(files)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link to itself.
        return False
