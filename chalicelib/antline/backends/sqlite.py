"""The table in one SQLite file. All the groups of a commit share one transaction and one fsync."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from itertools import groupby, starmap
from operator import itemgetter
from pathlib import Path
from typing import Any

from msgspec import json
from msgspec.structs import astuple

from antline.backends.doorbell import Doorbell
from antline.backends.ports import ABSENT, Backend, Group, Item, Key
from antline.errors import AntlineError, Invalid, Refused, Unavailable

# Short, because a worker has timeouts to enforce between its tries.
BUSY_SECONDS = 0.5
PRUNE_AT_ONCE = 5_000
SCAN_AT_ONCE = 100
FEW = 2

SETUP = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
CREATE TABLE IF NOT EXISTS items (
    part TEXT NOT NULL, sort TEXT NOT NULL, data BLOB NOT NULL, version INTEGER NOT NULL,
    line TEXT, due INTEGER, expires INTEGER, PRIMARY KEY (part, sort)
);
CREATE INDEX IF NOT EXISTS by_due ON items (line, due) WHERE line IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_expiry ON items (expires) WHERE expires IS NOT NULL;
"""
GET = "SELECT * FROM items WHERE part = ? AND sort = ?"
GET_MANY = "SELECT * FROM items WHERE part = ? AND sort IN (SELECT value FROM json_each(?))"
RANGE = "SELECT * FROM items WHERE part = ? AND sort BETWEEN ? AND ? ORDER BY sort {order} LIMIT ?"
SCAN = "SELECT * FROM items WHERE (part, sort) {after} (?, ?) ORDER BY part, sort LIMIT ?"
DUE = "SELECT due, part, sort FROM items WHERE line = ? AND due <= ? ORDER BY due LIMIT ?"
EXPIRED = "SELECT rowid FROM items WHERE expires <= ? LIMIT ?"
PRUNE = f"DELETE FROM items WHERE rowid IN ({EXPIRED}) RETURNING 1"
PUT = """
INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (part, sort) DO UPDATE SET
    data = excluded.data, version = excluded.version,
    line = excluded.line, due = excluded.due, expires = excluded.expires
"""


def connect(store: str, create: bool) -> Backend:
    path = Path(store).expanduser()
    if not create and not path.exists():
        path = Path(":memory:")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Invalid(f"The store {store} cannot be made: {error}. Name another.") from error
    return Backend(store, SqliteTable(path), Doorbell())


class SqliteTable:
    max_keys = 10_000
    max_bytes = 64_000_000

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def get(self, keys: Sequence[Key]) -> list[Item | None]:
        if len(keys) <= FEW:
            return [next(starmap(Item, self._query(GET, key)), None) for key in keys]
        found: dict[Key, Item] = {}
        for partition, run in groupby(keys, itemgetter(0)):
            sorts = json.encode([sort for _, sort in run]).decode()
            found.update({row[:2]: Item(*row) for row in self._query(GET_MANY, (partition, sorts))})
        return [found.get(key) for key in keys]

    def range(
        self, partition: str, low: str, high: str, limit: int, reverse: bool = False
    ) -> list[Item]:
        sql = RANGE.format(order="DESC" if reverse else "ASC")
        return [*starmap(Item, self._query(sql, (partition, low, high, limit)))]

    def scan(self) -> Iterator[Item]:
        rows = self._query(SCAN.format(after=">="), ("", "", SCAN_AT_ONCE))
        while rows:
            yield from starmap(Item, rows)
            rows = self._query(SCAN.format(after=">"), (*rows[-1][:2], SCAN_AT_ONCE))

    def due(self, line: str, before: int, limit: int) -> list[tuple[int, Key]]:
        return [(row[0], row[1:]) for row in self._query(DUE, (line, before, limit))]

    def commit(self, groups: Sequence[Group]) -> list[bool]:
        with self._lock:
            try:
                with self._connection or self._connect() as database:
                    database.execute("BEGIN IMMEDIATE")
                    return [_apply(database, group) for group in groups]
            except sqlite3.Error as error:
                raise self._explain(error) from error

    def prune(self, now: int) -> int:
        if not self._query(EXPIRED, (now, 1)):
            return 0  # Without taking the write lock.
        return len(self._query(PRUNE, (now, PRUNE_AT_ONCE)))

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def _query(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        with self._lock:
            try:
                return (self._connection or self._connect()).execute(sql, values).fetchall()
            except sqlite3.Error as error:
                raise self._explain(error) from error

    def _explain(self, error: sqlite3.Error) -> AntlineError:
        if isinstance(error, sqlite3.OperationalError):
            return Unavailable(f"The store {self._path} cannot be used: {error}.")
        return Refused(f"{self._path} is not a sound ledger: {error}. Name another with --store.")

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.executescript(SETUP)
        self._connection = connection
        return connection


def _apply(database: sqlite3.Connection, group: Group) -> bool:
    if any(_version(database, key) != expected for key, expected in group.expect.items()):
        # A commit that reported a disk error may have been stored, and is then offered again.
        return any(_version(database, item.key) == item.version for item in group.puts)
    database.executemany(PUT, map(astuple, group.puts))
    if group.deletes:
        database.executemany("DELETE FROM items WHERE part = ? AND sort = ?", group.deletes)
    return True


def _version(database: sqlite3.Connection, key: Key) -> int:
    row = database.execute("SELECT version FROM items WHERE part = ? AND sort = ?", key).fetchone()
    return row[0] if row else ABSENT
