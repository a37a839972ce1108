"""A crontab, read as Vixie cron and its descendants read it."""

import os
import pwd
import re
import shutil
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from antline.errors import Invalid
from antline.importers import shell
from antline.importers.entry import OVERLAPPING, Entry
from antline.spec.credentials import holds_credential, is_credential, tells_credential
from antline.timing import fields

MAX_LINE = 10_000
DEFAULT_PATH = "/usr/bin:/bin"

_VARIABLE = re.compile(r"""["']?([^\W\d][\w.-]*)["']?\s*=\s*(.*)""")
# cronie takes a leading - to mean "do not log".
_ENTRY = re.compile(r"-?(@\S+|[\d*~]\S*(?:\s+\S+){4})(?:\s+(.*))?")
_USER = re.compile(r"([A-Za-z_][\w.-]*)\s+(.+)")
_FLAGS = re.compile(r"(?:-[nqs]\s+)*")
_LEGEND = re.compile(r"(?i)(m|min|minute)\W+(h|hr|hour)\b|[|│└]")
_FIELDS = (fields.MINUTES, fields.HOURS, fields.DAYS, fields.MONTHS, fields.WEEKDAYS)


@dataclass
class _Line:
    number: int
    text: str
    comment: list[str]
    variables: dict[str, str]
    references: dict[str, str]
    """For each variable that is a credential, the one that antline is to read it from."""
    when: str = field(init=False)
    rest: str = field(init=False)

    def __post_init__(self) -> None:
        match = _ENTRY.fullmatch(self.text)
        self.when, self.rest = match.groups("") if match else ("", "")


def read(text: str, source: str, zone: str, system: bool | None = None) -> list[Entry]:
    """`zone` is that of cron's machine. A `system` crontab has a user before each command."""
    lines = _lines(text, source)
    if system is None:
        system = _has_users(lines, source)
    entries, seen = [], Counter[str]()
    for line in lines:
        # A line that is not understood may hold a credential in a shape that is not either.
        shown = line.text if line.when else re.sub(r"=.*", "=***", line.text)
        entry = Entry(f"{source}:{line.number}", shown, line.number)
        words = " ".join(line.text.split())
        seen[words] += 1  # Cron runs a repeated line twice.
        entry.identity = f"{words}\n{seen[words]}"
        try:
            _translate(line, entry, zone, system)
        except Invalid as error:
            entry.refusal = str(error)
        entries.append(entry)
    return entries


def _lines(text: str, source: str) -> list[_Line]:
    """Those that are neither comments nor variables, each with what stood above it."""
    lines, comment = list[_Line](), list[str]()
    variables, references = dict[str, str](), dict[str, str]()
    credentials: dict[str, dict[str, int]] = {}
    for number, raw in enumerate(text.split("\n"), 1):
        if len(raw) > MAX_LINE:
            raise Invalid(f"{source}:{number}: The line is over {MAX_LINE:,} characters. Cut it.")
        if (line := raw.strip()).startswith("#"):
            words = line.strip("#-= \t")
            if _is_code(words):
                comment = []
            elif re.search(r"\w", words):
                comment.append(" ".join(words.split()))
            continue
        if match := _VARIABLE.fullmatch(line):
            name, value = match[1], re.sub(r"""^(["'])(.*)\1$""", r"\2", match[2])
            variables = variables | {name: value}
            references = {key: held for key, held in references.items() if key != name}
            if is_credential(name, value):
                values = credentials.setdefault(name, {})
                nth = values.setdefault(value, len(values) + 1)
                references[name] = name if nth == 1 else f"{name}_{nth}"
        elif line:
            lines.append(_Line(number, line, comment, variables, references))
        comment = []
    return lines


def _is_code(comment: str) -> bool:
    """Whether it is a line that was switched off, or the legend of the columns."""
    is_entry = re.match(r"@\w+\s|([\d*][\d*,/-]*\s+){3}", comment)
    return bool(is_entry or _VARIABLE.fullmatch(comment) or _LEGEND.match(comment))


def _has_users(lines: list[_Line], source: str) -> bool:
    """Nothing marks the system format, but its lines name accounts where others name programs."""
    entries, accounts = [line for line in lines if line.rest], {}
    for line in entries:
        match = _USER.fullmatch(line.rest)
        if match and _home(match[1]) and match[2][0] not in "-<>|&;" and not _finds(line, match[1]):
            accounts[line.number] = match[1]
    if accounts and "root" not in accounts.values() and len(accounts) < len(entries):
        number, user = min(accounts.items())
        raise Invalid(
            f"{source}:{number}: {user!r} may be a user or a program. Add --system if the lines"
            " have a user before the command, or else --no-system."
        )
    return bool(accounts)


def _translate(line: _Line, entry: Entry, zone: str, system: bool) -> None:
    schedule = _schedule(line, entry.notes)
    user, command = _user_and_command(line, system, entry.notes)
    flags = _FLAGS.findall(command)[0]
    command = command.removeprefix(flags)
    if holds_credential(command):
        raise Invalid(
            "Its command holds a credential, and jobs are stored in the ledger. Move that to a"
            " variable above the line, as in DB_PASSWORD=..., and write $DB_PASSWORD in its place."
        )
    env, exports = _environment(line, user, entry.notes)
    if (description := " ".join(line.comment)) and not tells_credential(description):
        entry.keys["description"] = description
        entry.names.append(re.sub(r"^(Ansible|Puppet Name|Chef Name): ", "", line.comment[0]))
    entry.names += [shell.program(command), "cron job"]
    entry.keys |= {
        "schedule": schedule,
        "timezone": line.variables.get("CRON_TZ") or zone,
        "command": shell.as_under_cron(command, env["SHELL"], exports),
        "cwd": env["HOME"],
        "env": env,
    }
    entry.policies = {
        "concurrency": 1 if "-s" in flags else OVERLAPPING,
        "missed": "none",
        "timeout": "1y",
        "retries": 0,
        "on_crash": "fail",
    } | _options(line.variables, entry.notes)


def _schedule(line: _Line, notes: list[str]) -> str:
    if not line.when or not line.rest:
        raise Invalid("It is not five time fields and a command, nor NAME=value. Correct it.")
    if line.when.lower() == "@reboot":
        raise Invalid("@reboot is a start-up, not a time. Leave it in cron, or make it a service.")
    if line.when.startswith("@"):
        return line.when.lower()
    if re.match(r"[\d*?][\d*?,/#-]*(\s|$)|(SUN|MON|TUE|WED|THU|FRI|SAT)[\s,-]", line.rest):
        raise Invalid("It has more than cron's five time fields. Remove the seconds or the year.")
    words = zip(line.when.upper().split(), _FIELDS, strict=True)
    return " ".join(
        ",".join(_term(term, kind, notes) for term in word.split(",")) for word, kind in words
    )


def _term(term: str, kind: fields.Field, notes: list[str]) -> str:
    span, _, step = term.partition("/")
    if ends := re.fullmatch(r"(\w+)-(\w+)", span if not span.startswith("L") else ""):
        first, last = (7 if end == "7" else fields.values(end, kind)[0] for end in ends.groups())
        if last < first:
            raise Invalid(
                f"The {kind.name} range {span} runs backwards, which some crons wrap around and"
                " others never run. List the values, or split it in two ranges."
            )
    period = kind.high - kind.low + 1
    if re.fullmatch(r"[0-9]{1,9}", step) and int(step) > period:
        # A step of one period picks the same value, and a leading * keeps its meaning.
        same = f"{span}/{period}"
        notes.append(
            f"Cron starts a step again with its field, so {term} ran only at {kind.name}"
            f" {fields.values(same, kind)[0]}, and so does this job. For even spacing, write a"
            " schedule such as `every 90m`."
        )
        return same
    return term


def _user_and_command(line: _Line, system: bool, notes: list[str]) -> tuple[str | None, str]:
    """The user is None for the one who imports."""
    match = _USER.fullmatch(line.rest)
    if not system:
        word = match[1] if match and match[2].startswith("/") else None
        if word and word not in ("cd", "exec", "source") and not _finds(line, word):
            notes.append(
                f"There is no program {word!r} here. If it is a user, delete the job's file and"
                " import with --system."
            )
        return None, line.rest
    if not match:
        raise Invalid("It lacks a user or a command. If no line has a user, add --no-system.")
    if match[1] == _me():
        return None, match[2]
    notes.append(
        f"Cron ran it as {match[1]}, and antline runs jobs as its own user. Run antline as"
        f" {match[1]}, or put `sudo -u {match[1]}` in the command."
    )
    return match[1], match[2]


def _environment(
    line: _Line, user: str | None, notes: list[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The job's `env`, and the variables that `env` would mistake for references."""
    home = _home(user) if user else str(Path.home())
    if "HOME" not in line.variables and not (home and os.access(home, os.F_OK)):
        notes.append("Its user has no home folder here, so it runs in /. Check `cwd` and HOME.")
        home = "/"
    env = {"SHELL": shell.DEFAULT_SHELL, "PATH": DEFAULT_PATH, "HOME": str(home)} | line.variables
    if name := user or _me():
        env["LOGNAME"] = name
    for name, reference in line.references.items():
        env[name] = f"env:{reference}"
        notes.append(
            f"{name} is a credential, and was left out. Set {reference} where antline runs."
        )
    exports = {
        name: env.pop(name)
        for name, value in line.variables.items()
        if name not in line.references and re.match(r"(?i)\s*(env|ssm):", value)
    }
    return env, exports


def _options(variables: dict[str, str], notes: list[str]) -> dict[str, Any]:
    """What the variables that cron itself reads come to."""
    keys: dict[str, Any] = {}
    if variables.get("MAILTO") == "":
        keys["notify"] = "never"
    elif "MAILTO" in variables:
        notes.append(
            f"MAILTO={variables['MAILTO']}: antline sends no mail. Output is kept for"
            " `antline logs`; add `deliver: CHANNEL` to have it in chat."
        )
    if re.fullmatch(r"[1-9][0-9]{0,3}", delay := variables.get("RANDOM_DELAY", "")):
        keys["jitter"] = f"{delay}m"
    if "TZ" in variables and "CRON_TZ" not in variables:
        notes.append("As under cron, TZ reaches the command and not the schedule: see `timezone`.")
    return keys


def _finds(line: _Line, program: str) -> bool:
    return bool(shutil.which(program, path=line.variables.get("PATH", DEFAULT_PATH)))


def _home(user: str) -> str | None:
    try:
        return pwd.getpwnam(user).pw_dir
    except KeyError:
        return None


def _me() -> str | None:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # A container's user may have no name.
        return None
