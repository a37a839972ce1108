# ruff: noqa: F811
import base64
import io
import json
import socket
import threading
import zipfile

import pytest
from werkzeug import Response

from antline.timing.instants import find_zone, parse_time
from support.actions import one  # noqa: F401


class Lambda:
    """Answers each invocation with the next of `answers`: a reply, a Response or a function."""

    def __init__(self):
        self.answers, self.requests = [], []

    def __call__(self, request):
        self.requests.append(request)
        answer = self.answers.pop(0)
        answer = (
            answer(request) if callable(answer) and not isinstance(answer, Response) else answer
        )
        return answer if isinstance(answer, Response) else Response(json.dumps(answer))


def refusal(status, code):
    return Response('{"message": "Not now."}', status, {"x-amzn-ErrorType": code})


def wait_of(task):
    """Seconds from the start of the test."""
    return (
        parse_time(task.due_at, find_zone("UTC")) - parse_time("2027-03-01", find_zone("UTC"))
    ) / 1000


@pytest.fixture(scope="module")
def deployed(moto_server):
    trust = json.dumps({"Version": "2012-10-17", "Statement": []})
    role = moto_server.client("iam").create_role(RoleName="slow", AssumeRolePolicyDocument=trust)
    with zipfile.ZipFile(code := io.BytesIO(), "w") as archive:
        archive.writestr("index.js", "")
    moto_server.client("lambda").create_function(
        FunctionName="slow", Runtime="nodejs22.x", Handler="index.handler", Timeout=300,
        Role=role["Role"]["Arn"], Code={"ZipFile": code.getvalue()},
    )  # fmt: skip
    yield "slow"
    moto_server.client("lambda").delete_function(FunctionName="slow")
    moto_server.client("iam").delete_role(RoleName="slow")


@pytest.fixture
def aws(moto, monkeypatch):
    monkeypatch.setattr(moto, "invoke", Lambda())
    return moto.invoke


def run(one, name="report", **keys):
    return one.run(**{"lambda": name}, **keys)


def test_the_function_gets_the_event_and_its_reply_and_log_are_kept(one, aws):
    log = {"X-Amz-Log-Result": base64.b64encode("读了 3 rows\n".encode()).decode()}
    aws.answers = [Response('{"count": 3, "digest": "3 rows"}', headers=log)]
    task = run(one, input=[1])
    event = json.loads(aws.requests[0].data)
    assert (event["id"], event["detail"]["input"]) == (task.id, [1])
    assert (task.count, task.digest, one.output()) == (3, "3 rows", "读了 3 rows\n")


def test_an_arn_is_called_in_its_own_region(one, aws):
    aws.answers = [None]
    task = run(one, "arn:aws:lambda:eu-west-1:123456789012:function:report:live")
    assert (task.status, task.result) == ("completed", None)
    assert "/eu-west-1/lambda/" in aws.requests[0].headers["Authorization"]


def test_a_function_error_fails_the_attempt(one, aws):
    error = {"errorType": "TypeError", "errorMessage": "x is null", "trace": ["at index.js:3"]}
    aws.answers = [Response(json.dumps(error), headers={"X-Amz-Function-Error": "Unhandled"})]
    task = run(one)
    assert (task.status, task.error) == ("failed", "report failed: TypeError: x is null")
    assert "at index.js:3" in one.output()


def test_a_throttle_uses_no_retry(one, aws):
    aws.answers = [refusal(429, "TooManyRequestsException") for _ in range(3)] + ["done"]
    assert run(one, retries=0).status == "delayed"
    assert len(aws.requests) == 1
    one.scheduler.advance("1m")
    assert one.scheduler.tasks("it")[0].digest == "done"


@pytest.mark.parametrize(
    ("status", "code", "error"),
    [
        (500, "ServiceException", "ServiceException: Not now."),
        (404, "ResourceNotFoundException", "no function report in us-east-1. Deploy it"),
        (403, "AccessDeniedException", "Allow lambda:InvokeFunction on report"),
    ],
)
def test_a_refusal_is_explained_and_not_repeated_by_boto(one, aws, status, code, error):
    aws.answers = [refusal(status, code), "twice"]
    assert error in run(one).error
    assert len(aws.requests) == 1


def test_the_reply_is_awaited_for_longer_than_any_function_runs(one, aws, monkeypatch):
    waits, settimeout = [], socket.socket.settimeout
    monkeypatch.setattr(
        socket.socket, "settimeout", lambda s, t: (waits.append(t), settimeout(s, t))
    )
    aws.answers = [None]
    run(one)
    assert max(wait for wait in waits if wait) > 900


@pytest.mark.parametrize(("name", "bound"), [("slow", 315), ("unreadable", 915)])
def test_after_a_timeout_the_retry_waits_until_the_function_must_have_ended(
    one, aws, deployed, name, bound
):
    over = threading.Event()
    aws.answers = [lambda request: over.wait(30)]
    task = run(one, name, timeout="2s", retries=1, isolated=True)
    over.set()
    assert (task.status, task.error, len(aws.requests)) == ("delayed", "Timed out after 2s.", 1)
    assert bound <= wait_of(task) < bound + 30


def test_after_a_lost_connection_the_retry_waits_too(one, aws, deployed):
    aws.answers = [lambda request: request.environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)]
    task = run(one, deployed, retries=1)
    assert ("may still be running" in task.error, len(aws.requests)) == (True, 1)
    assert 285 < wait_of(task) <= 315


def test_the_reserved_key_emits_and_is_not_part_of_the_result(one, aws):
    aws.answers = [{"ok": 1, "antline": {"emit": [{"topic": "out", "message": [1], "key": 7}]}}]
    assert run(one).result == {"ok": 1}
    assert one.scheduler.emitted == [("out", [1], "7", "it")]


def test_the_reserved_key_asks_for_a_later_run(one, aws):
    aws.answers = [{"antline": {"later": "5m", "emit": [{"topic": "out", "message": 1}]}}]
    assert (wait_of(run(one)), one.scheduler.emitted) == (300, [])


@pytest.mark.parametrize(
    ("wishes", "error"),
    [
        ({"permanent": "No such shop."}, "No such shop."),
        ({"emits": []}, "unknown field `emits`"),
        ({"later": "soon"}, "'antline' key is wrong"),
        (
            {"emit": [{"topic": "out", "message": 1}, {"topic": "a b", "message": 2}]},
            "key is wrong",
        ),
    ],
)
def test_a_permanent_or_malformed_reply_fails_without_a_retry(one, aws, wishes, error):
    aws.answers = [{"antline": wishes}]
    task = run(one, retries=3)
    assert (task.status, one.scheduler.emitted) == ("failed", [])
    assert error in task.error


def test_a_long_reply_is_cut_and_keeps_its_digest_and_count(one, aws):
    aws.answers = [{"rows": ["x" * 100] * 20_000, "count": 9, "digest": "nine"}]
    task = run(one)
    assert (task.status, task.count, task.digest) == ("completed", 9, "nine")
    assert task.result["text"].endswith("[the rest was dropped]")


def test_check_refuses_what_is_no_functions_name(one):
    names = [
        "my report",
        "arn:aws:sqs:us-east-1:123456789012:q",
        "f:$LATEST",
        "123456789012:function:f",
    ]
    problems = one.problems(*({"lambda": name} for name in names))
    assert [*problems] == ["j0", "j1"] and "NAME:ALIAS" in problems["j0"]


def test_a_missing_boto3_is_named(one, monkeypatch):
    monkeypatch.setattr("antline.actions.lambda_.find_spec", lambda name: None)
    assert "Install antline[aws]" in run(one).error
