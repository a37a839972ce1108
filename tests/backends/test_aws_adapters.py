"""What only DynamoDB and SQS do: partial replies, throttles, conflicts, and charging by size."""

import json

import pytest
from werkzeug import Response

from antline.backends import connect
from antline.backends.aws.service import TRIES
from antline.backends.ports import ABSENT, Group, Item, Wake
from antline.errors import Invalid, Refused, Unavailable
from antline.ledger import Ledger
from support.aws import error

A, B = Item("p", "a", b"1", 11), Item("p", "b", b"2", 11)
ONE_KEY = Group([A], expect={A.key: ABSENT})
TWO_KEYS = Group([A, B], expect={A.key: ABSENT})


def cancelled(code):
    reasons = [{"Code": code}, {"Code": "None"}]
    return error("TransactionCanceledException", CancellationReasons=reasons)


PASSING = {
    "throttled": ("PutItem", ONE_KEY, error("ProvisionedThroughputExceededException")),
    "account limit": ("PutItem", ONE_KEY, error("RequestLimitExceeded")),
    "server error": ("PutItem", ONE_KEY, error("InternalServerError", 500)),
    "meets a transaction": ("PutItem", ONE_KEY, error("TransactionConflictException")),
    "throttled transaction": ("TransactWriteItems", TWO_KEYS, cancelled("ThrottlingError")),
    "in progress": ("TransactWriteItems", TWO_KEYS, error("TransactionInProgressException")),
}


@pytest.fixture
def table(aws_store):
    return connect(aws_store).table


@pytest.mark.parametrize(("operation", "group", "answer"), PASSING.values(), ids=PASSING)
def test_passing_trouble_is_tried_again_and_then_called_unavailable(
    moto, table, operation, group, answer
):
    moto.fail(operation, *[answer] * (TRIES + 1))
    with pytest.raises(Unavailable):
        table.commit([group])
    assert table.commit([group]) == [True]
    assert table.get([A.key]) == [A]


@pytest.mark.parametrize(
    ("operation", "group"), [("PutItem", ONE_KEY), ("TransactWriteItems", TWO_KEYS)]
)
def test_a_write_whose_reply_is_lost_is_reported_as_stored(moto, table, operation, group):
    moto.fail(operation, lambda call: call.forward() and error("InternalServerError", 500))
    assert table.commit([group]) == [True]
    first, second = (call.body for call in moto.calls if call.operation == operation)
    assert first == second  # So a transaction has the same ClientRequestToken.


def test_a_transaction_that_dynamodb_finds_invalid_is_not_taken_for_a_conflict(moto, table):
    moto.fail("TransactWriteItems", cancelled("ValidationError"))
    with pytest.raises(Refused, match="TransactionCanceled"):
        table.commit([TWO_KEYS])


def test_a_transaction_that_meets_another_is_decided_again_and_not_sent_again(moto, table):
    moto.fail("TransactWriteItems", *[cancelled("TransactionConflict")] * 2)
    assert table.commit([TWO_KEYS]) == [False]
    with pytest.raises(Unavailable):  # With no expectation, there is nothing to decide again.
        table.commit([Group([A, B])])
    assert [call.operation for call in moto.calls].count("TransactWriteItems") == 2


def test_groups_that_check_the_same_item_are_sent_in_turn(moto, table):
    def note(call):
        arrived.append(sum(each.operation == "TransactWriteItems" for each in moto.calls))
        return call.forward()

    arrived = []
    moto.fail("TransactWriteItems", *[note] * 20)
    groups = [Group([Item("p", str(n), b"", 1)], expect={A.key: ABSENT}) for n in range(20)]
    assert table.commit([*groups, Group([B], expect={B.key: 7})]) == [True] * 20 + [False]
    assert arrived == [*range(1, 21)]


def leave_unprocessed(served):
    def answer(call):
        ((name, request),) = call.body["RequestItems"].items()
        now, later = request["Keys"][:served], request["Keys"][served:]
        reply = {"Responses": {}}
        if now:
            reply = json.loads(call.forward({"RequestItems": {name: {"Keys": now}}}).data)
        return Response(json.dumps(reply | {"UnprocessedKeys": {name: {"Keys": later}}}))

    return answer


def test_unprocessed_keys_are_asked_for_again_and_never_called_absent(moto, table):
    items = [Item("p", str(n), b"", 1) for n in range(9)]
    table.commit([Group(items)])
    moto.fail("BatchGetItem", *map(leave_unprocessed, [1, 0, 1, 1, 1, 1, 0]))
    assert table.get([item.key for item in items]) == items
    moto.fail("BatchGetItem", *[leave_unprocessed(0)] * TRIES)
    with pytest.raises(Unavailable, match="throttling"):
        table.get([items[0].key])


def test_reads_ask_for_strong_consistency(moto, table):
    table.get([A.key])
    table.range("p", "a", "b", 1)
    get, query = moto.calls
    assert [r["ConsistentRead"] for r in get.body["RequestItems"].values()] == [True]
    assert query.body["ConsistentRead"] is True


def test_one_key_costs_one_plain_write_compressed_and_expiring_in_seconds(moto, table):
    table.commit([Group([Item("p", "a", b"row " * 9_000, 1, expires=5_001)], expect={A.key: 0})])
    table.commit([Group(deletes=[A.key], expect={A.key: 1})])
    put, delete = moto.calls
    assert (put.operation, delete.operation) == ("PutItem", "DeleteItem")
    assert len(json.dumps(put.body["Item"])) < 1_000
    assert put.body["Item"]["ttl"] == {"N": "6"}


def test_a_wake_is_delayed_until_its_time_and_never_less(moto, aws_store):
    delays = {-5_000: 0, 0: 0, 1: 1, 1_000: 1, 59_001: 60, 5_000_000: 900}
    connect(aws_store).queue.send([Wake("live", A.key, 9_000 + ms) for ms in delays], now=9_000)
    assert [delay for _, delay in moto.take_messages(aws_store)] == [*delays.values()]


def test_every_wake_arrives_once_though_a_batch_fails_in_part(moto, aws_store):
    def refuse_the_first(call):
        first, *rest = call.body["Entries"]
        reply = json.loads(call.forward(call.body | {"Entries": rest}).data) if rest else {}
        failure = {"Id": first["Id"], "Code": "InternalError", "SenderFault": False}
        return Response(json.dumps(reply | {"Failed": [failure]}))

    queue = connect(aws_store).queue
    wakes = [Wake("live", ("订单", str(n)), n) for n in range(25)]
    moto.fail("SendMessageBatch", refuse_the_first)
    queue.send(wakes, now=99)
    assert sorted(moto.take_wakes(aws_store), key=lambda wake: wake.at) == wakes
    moto.fail("SendMessageBatch", *[refuse_the_first] * TRIES)
    with pytest.raises(Unavailable, match="did not take 1 wakes: InternalError"):
        queue.send(wakes[:2], now=99)


def test_a_stage_alone_finds_its_app_in_the_project_around_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Invalid, match="write aws://APP/prod"):
        connect("aws://prod")
    (tmp_path / ".chalice").mkdir()
    (tmp_path / ".chalice/config.json").write_text('\ufeff{"app_name": "shop"}')
    monkeypatch.chdir(tmp_path / ".chalice")
    assert connect("AWS://prod/").name == "aws://shop/prod"


@pytest.mark.parametrize("store", ["aws://a b/dev", "aws://a/b/c", "aws://订单/dev", "aws:///dev"])
def test_a_name_that_aws_cannot_hold_is_refused(store):
    with pytest.raises(Invalid, match="Use letters"):
        connect(store)


def test_a_stage_that_was_never_deployed_says_how_to_deploy_it(moto):
    with pytest.raises(Refused, match=r"us-east-1.*antline deploy --stage prod"):
        Ledger(connect("aws://never/prod"))


@pytest.mark.parametrize(
    ("code", "fix"), [("AccessDeniedException", "in IAM"), ("ExpiredTokenException", "Sign in")]
)
def test_a_refused_caller_is_told_the_fix(moto, table, code, fix):
    moto.fail("BatchGetItem", error(code))
    with pytest.raises(Refused, match=fix):
        table.get([A.key])


@pytest.mark.parametrize(
    ("unset", "fix"), [("AWS_DEFAULT_REGION", "AWS_DEFAULT_REGION"), ("AWS_ACCESS_KEY_ID", "Sign")]
)
def test_a_missing_region_or_credential_is_named(aws_store, monkeypatch, tmp_path, unset, fix):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv(unset)
    with pytest.raises((Invalid, Refused), match=fix):
        Ledger(connect(aws_store))
