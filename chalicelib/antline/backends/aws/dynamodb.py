"""The table in DynamoDB, as infra/ledger.yaml lays it out. Each group is one call."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from antline.backends.aws.deployment import Deployment
from antline.backends.aws.service import Rejected, Service, at_once, tries
from antline.backends.ports import ABSENT, Group, Item, Key
from antline.errors import Unavailable

Row = dict[str, Any]

KEYS_PER_READ = 100
# A write is paid for by the KB, so anything smaller than this gains nothing from compression.
COMPRESS_FROM = 700
# DynamoDB refuses an empty key, so every key is stored behind this.
MARK = "/"
# After a conflict, what the group was decided on is about to change. Sending it again would pay
# for a second refusal, or store what was read half-way through the other transaction.
LOST_RACE = {"ConditionalCheckFailedException", "ConditionalCheckFailed", "TransactionConflict"}


class DynamoTable:
    max_keys = 100
    max_bytes = 3_600_000  # A transaction holds 4 MB, keys and attribute names included.

    def __init__(self, deployment: Deployment) -> None:
        self._name = deployment.resource("ledger")
        self._dynamodb = Service("dynamodb", deployment)

    def get(self, keys: Sequence[Key]) -> list[Item | None]:
        distinct = [_key(key) for key in dict.fromkeys(keys)]
        found = {
            item.key: item
            for start in range(0, len(distinct), KEYS_PER_READ)
            for item in map(_item, self._read(distinct[start : start + KEYS_PER_READ]))
        }
        return [found.get(key) for key in keys]

    def range(
        self, partition: str, low: str, high: str, limit: int, reverse: bool = False
    ) -> list[Item]:
        if low > high:
            return []  # DynamoDB would call it an error.
        rows = self._query(
            limit,
            KeyConditionExpression="pk = :pk AND sk BETWEEN :low AND :high",
            ExpressionAttributeValues={
                ":pk": {"S": MARK + partition},
                ":low": {"S": MARK + low},
                ":high": {"S": MARK + high},
            },
            ScanIndexForward=not reverse,
            ConsistentRead=True,
        )
        return [_item(row) for row in rows]

    def scan(self) -> Iterator[Item]:
        request = {"TableName": self._name, "ConsistentRead": True}
        while True:
            reply = self._dynamodb.call("scan", **request)
            yield from map(_item, reply["Items"])
            if "LastEvaluatedKey" not in reply:
                return
            request["ExclusiveStartKey"] = reply["LastEvaluatedKey"]

    def due(self, line: str, before: int, limit: int) -> list[tuple[int, Key]]:
        rows = self._query(
            limit,
            IndexName="due",
            KeyConditionExpression="#line = :line AND due <= :before",
            ExpressionAttributeNames={"#line": "line"},
            ExpressionAttributeValues={":line": {"S": line}, ":before": {"N": str(before)}},
        )
        return [(int(row["due"]["N"]), _key_of(row)) for row in rows]

    def commit(self, groups: Sequence[Group]) -> list[bool]:
        # Transactions that meet on an item cancel each other, even if they only check it.
        keys = [{*g.expect, *g.deletes, *(item.key for item in g.puts)} for g in groups]
        uses = Counter(key for each in keys for key in each)
        in_turn = [n for n, each in enumerate(keys) if any(uses[key] > 1 for key in each)]
        apart = [n for n, each in enumerate(keys) if all(uses[key] == 1 for key in each)]
        verdicts = dict(zip(apart, at_once(self._store, [groups[n] for n in apart]), strict=True))
        verdicts |= {n: self._store(groups[n]) for n in in_turn}
        return [verdicts[n] for n in range(len(groups))]

    def prune(self, now: int) -> int:
        return 0  # DynamoDB deletes expired items itself, for free.

    def close(self) -> None:
        self._dynamodb.close()

    def _read(self, keys: list[Row]) -> list[Row]:
        rows: list[Row] = []
        for _ in tries():
            # A reply stops at 16 MB or at a throttle. Pause only when it brought nothing.
            while keys:
                request = {self._name: {"Keys": keys, "ConsistentRead": True}}
                reply = self._dynamodb.call("batch_get_item", RequestItems=request)
                rows += reply["Responses"].get(self._name, [])
                left = reply.get("UnprocessedKeys", {}).get(self._name, {}).get("Keys", [])
                if len(left) == len(keys):
                    break
                keys = left
            else:
                return rows
        raise Unavailable(f"The table {self._name} is throttling reads. Try again.")

    def _query(self, limit: int, **query: Any) -> list[Row]:
        rows: list[Row] = []
        while len(rows) < limit:
            wanted = min(limit - len(rows), 2**31 - 1)
            reply = self._dynamodb.call("query", TableName=self._name, Limit=wanted, **query)
            rows += reply["Items"]
            if "LastEvaluatedKey" not in reply:
                break
            query["ExclusiveStartKey"] = reply["LastEvaluatedKey"]
        return rows

    def _store(self, group: Group) -> bool:
        actions = self._actions(group)
        try:
            match actions:
                case []:
                    pass
                # A transaction costs twice as much as a plain write.
                case [{"Put": put}]:
                    self._dynamodb.call("put_item", **put)
                case [{"Delete": delete}]:
                    self._dynamodb.call("delete_item", **delete)
                case _:
                    self._dynamodb.call(
                        "transact_write_items", TransactItems=actions, **_idempotency(group)
                    )
        except Rejected as error:
            reasons = [reason.get("Code") for reason in error.reply.get("CancellationReasons", [])]
            if LOST_RACE.isdisjoint([error.code, *reasons]):
                raise
            if not group.expect:
                raise Unavailable(f"The table {self._name} is busy. Try again.") from error
            return self._is_stored(group)
        return True

    def _is_stored(self, group: Group) -> bool:
        """Whether the group failed against itself: it was stored before, and the reply was lost."""
        stored = self.get([item.key for item in group.puts])
        return any(
            s and s.version == put.version for s, put in zip(stored, group.puts, strict=True)
        )

    def _actions(self, group: Group) -> list[Row]:
        actions = {key: ("ConditionCheck", {"Key": _key(key)}) for key in group.expect}
        actions |= {key: ("Delete", {"Key": _key(key)}) for key in group.deletes}
        actions |= {item.key: ("Put", {"Item": _row(item)}) for item in group.puts}
        return [
            {verb: {"TableName": self._name, **target, **_condition(group.expect.get(key))}}
            for key, (verb, target) in actions.items()
        ]


def _condition(version: int | None) -> Row:
    if version is None:
        return {}
    if version == ABSENT:
        return {"ConditionExpression": "attribute_not_exists(pk)"}
    return {
        "ConditionExpression": "version = :version",
        "ExpressionAttributeValues": {":version": {"N": str(version)}},
    }


def _idempotency(group: Group) -> Row:
    """Let DynamoDB know a group that it has stored, even if its items have changed since."""
    if not group.puts:
        return {}  # With no version of its own, two writers' groups could look the same.
    versions = repr([(item.key, item.version) for item in group.puts])
    return {"ClientRequestToken": hashlib.sha256(versions.encode()).hexdigest()[:36]}


def _key(key: Key) -> Row:
    return {"pk": {"S": MARK + key[0]}, "sk": {"S": MARK + key[1]}}


def _key_of(row: Row) -> Key:
    return row["pk"]["S"].removeprefix(MARK), row["sk"]["S"].removeprefix(MARK)


def _row(item: Item) -> Row:
    row = _key(item.key) | {"version": {"N": str(item.version)}}
    data = item.data
    if len(data) >= COMPRESS_FROM and len(packed := zlib.compress(data)) < len(data):
        row["zlib"] = {"B": packed}
    else:
        row["data"] = {"B": data}
    if item.line is not None:
        row["line"] = {"S": item.line}
    if item.due is not None:
        row["due"] = {"N": str(item.due)}
    if item.expires is not None:
        row["expires"] = {"N": str(item.expires)}
        row["ttl"] = {"N": str(-(-item.expires // 1000))}  # In seconds, and never early.
    return row


def _item(row: Row) -> Item:
    return Item(
        *_key_of(row),
        data=zlib.decompress(row["zlib"]["B"]) if "zlib" in row else row["data"]["B"],
        version=int(row["version"]["N"]),
        line=row["line"]["S"] if "line" in row else None,
        due=int(row["due"]["N"]) if "due" in row else None,
        expires=int(row["expires"]["N"]) if "expires" in row else None,
    )
