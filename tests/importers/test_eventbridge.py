import io
import json
import zipfile
from datetime import UTC, datetime

import pytest
from werkzeug import Response

from antline.errors import Refused
from antline.importers import eventbridge, files
from antline.spec.catalog import load_catalog
from antline.timing.instants import instant, iso
from support.aws import error

ROLE = "arn:aws:iam::123456789012:role/run"
FUNCTION = "arn:aws:lambda:us-east-1:123456789012:function:report"
QUEUE = "arn:aws:sqs:us-east-1:123456789012:dead"
NOW = instant(datetime(2027, 1, 1, tzinfo=UTC))


class Account:
    def __init__(self, moto, folder):
        self.moto = moto
        self.folder = folder

    def function(self, name="report", **keys):
        with zipfile.ZipFile(code := io.BytesIO(), "w") as archive:
            archive.writestr("app.py", "")
        return self.moto.client("lambda").create_function(
            FunctionName=name, Runtime="python3.12", Role=ROLE, Handler="app.run",
            Code={"ZipFile": code.getvalue()}, **keys,
        )["FunctionArn"]  # fmt: skip

    def rule(self, name, *targets, **keys):
        events = self.moto.client("events")
        events.put_rule(Name=name, **keys or {"ScheduleExpression": "cron(0 9 ? * 2-6 *)"})
        for number, target in enumerate(targets):
            events.put_targets(Rule=name, Targets=[{"Id": f"t{number}", "Arn": FUNCTION} | target])

    def schedule(self, name, expression, target=None, **keys):
        self.moto.client("scheduler").create_schedule(
            Name=name,
            ScheduleExpression=expression,
            Target={"Arn": FUNCTION, "RoleArn": ROLE} | (target or {}),
            **{"FlexibleTimeWindow": {"Mode": "OFF"}} | keys,
        )

    def bring(self):
        self.report = files.save(eventbridge.read(NOW), self.folder, "EventBridge")
        self.notes = "\n".join(note for job in self.report["imported"] for note in job["notes"])
        catalog = load_catalog(self.folder)
        assert catalog.problems == []
        return catalog.jobs


@pytest.fixture
def aws(moto, local):
    from moto.awslambda.models import lambda_backends
    from moto.events.models import events_backends
    from moto.scheduler.models import scheduler_backends

    def clear():
        for backends in (lambda_backends, events_backends, scheduler_backends):
            backends["123456789012"].pop("us-east-1", None)
        moto.faults.clear()
        moto.invoke = None

    clear()
    iam = moto.client("iam")
    iam.create_role(RoleName="run", AssumeRolePolicyDocument="{}")
    account = Account(moto, local.jobs)
    account.function(Timeout=120)
    yield account
    iam.delete_role(RoleName="run")
    clear()


def test_an_imported_rule_calls_its_function_with_the_same_input(aws, local, moto):
    event = {
        "n": 1.5,
        "zip": "007",
        "a": ["tRue", "1e5", "null", None, True, "", "{dt}\n"],
        "好": {},
    }
    aws.rule("Daily", {"Input": json.dumps(event)})
    aws.rule("on-upload", EventPattern='{"source": ["aws.s3"]}')
    moto.calls.clear()
    report = local.json("import", "eventbridge")
    assert all(call.operation.startswith(("List", "GET")) for call in moto.calls)
    assert [job["name"] for job in report["imported"]] == ["daily"]
    assert [left["origin"] for left in report["skipped"]] == ["rule on-upload"]
    received = []
    moto.invoke = lambda request: received.append(json.loads(request.data)) or Response("null")
    local.cli("run", "daily")
    assert received == [event]


def test_a_rule_gives_a_paused_job_for_each_function(aws):
    aws.rule("both", {}, {"Arn": aws.function("mail")}, {"Arn": QUEUE})
    jobs = aws.bring()
    assert {*jobs} == {"both-report", "both-mail"}
    job = jobs["both-report"]
    assert (job.paused, job.lambda_, job.event) == (True, FUNCTION, None)
    assert iso(job.grid.after(NOW + 10 * 3_600_000)) == "2027-01-04T09:00:00Z"
    assert (job.timeout.ms, job.retries, job.missed, job.expires.ms) == (150_000, 2, "all", 864e5)
    assert [left["origin"] for left in aws.report["skipped"]] == ["rule both, target t2"]
    assert aws.bring() == jobs
    assert [old["changed"] for old in aws.report["existing"]] == [False, False]


def test_a_schedule_keeps_its_zone_dates_window_and_retries(aws, moto):
    moto.client("scheduler").create_schedule_group(Name="shop")
    aws.schedule(
        "sync", "rate(7 hours)",
        {
            "RetryPolicy": {"MaximumRetryAttempts": 4, "MaximumEventAgeInSeconds": 5400},
            "DeadLetterConfig": {"Arn": QUEUE},
            "Input": '{"from": "<aws.scheduler.schedule-arn>"}',
        },
        GroupName="shop", State="DISABLED", Description="Syncs: all",
        ScheduleExpressionTimezone="Asia/Shanghai",
        StartDate=datetime(2127, 2, 1, 3, 17, tzinfo=UTC), EndDate=datetime(2127, 3, 1, tzinfo=UTC),
        FlexibleTimeWindow={"Mode": "FLEXIBLE", "MaximumWindowInMinutes": 15},
    )  # fmt: skip
    job = aws.bring()["shop-sync"]
    assert iso(job.grid.after(job.starts)) == "2127-02-01T10:17:00Z"
    assert (job.timezone, job.end) == ("Asia/Shanghai", "2127-03-01T00:00:00Z")
    assert (job.jitter.ms, job.retries, job.expires.ms) == (900_000, 4, 5_400_000)
    assert (job.description, job.event["from"][-18:]) == ("Syncs: all", "schedule/shop/sync")
    for note in ("disabled on AWS", f"dead-letter queue {QUEUE}", "`retries: 4`"):
        assert note in aws.notes


def test_a_rate_with_no_start_counts_from_the_schedules_own_date(aws, moto):
    aws.schedule("often", "rate(7 minutes)")
    aws.rule("legacy", {}, ScheduleExpression="rate(7 minutes)")
    saved = moto.client("scheduler").get_schedule(Name="often")["LastModificationDate"]
    assert aws.bring()["often"].starts == instant(saved.replace(microsecond=0))
    assert "set `start` to that of a past run" in aws.notes


def test_a_one_time_schedule_moves_unless_it_has_passed(aws):
    zone, end = "Europe/Berlin", datetime(2027, 2, 1, tzinfo=UTC)
    aws.schedule("soon", "at(2027-03-01T09:00:00)", ScheduleExpressionTimezone=zone, EndDate=end)
    aws.schedule("over", "at(2026-03-01T09:00:00)")
    [job] = aws.bring().values()
    assert (iso(job.grid.after(NOW)), job.end) == ("2027-03-01T08:00:00Z", None)
    assert "has passed" in aws.report["skipped"][0]["reason"]


def test_the_functions_own_retries_and_destinations_count(aws, moto):
    moto.client("lambda").put_function_event_invoke_config(
        FunctionName="report",
        MaximumRetryAttempts=0,
        DestinationConfig={"OnFailure": {"Destination": QUEUE}},
    )
    aws.rule("known", {})
    aws.rule("unknown", {"Arn": f"{FUNCTION}-gone"})
    jobs = aws.bring()
    assert (jobs["known"].retries, str(jobs["unknown"].timeout)) == (0, "14m")
    assert f"destination {QUEUE} will get nothing" in aws.notes
    assert "function could not be read" in aws.notes


def test_what_cannot_move_is_listed_with_its_reason(aws):
    slicer = aws.function("a-dev-slicer", Environment={"Variables": {"ANTLINE_STORE": "aws://a"}})
    aws.rule("empty")
    aws.rule("path", {"InputPath": "$.detail"})
    aws.rule("shaped", {"InputTransformer": {"InputTemplate": "{}"}})
    aws.rule("secret", {"Input": '{"db": {"password": "hunter2"}}'})
    aws.rule("merge", {"Input": json.dumps({"<<": {"a": 1}})})
    aws.rule("tick", {"Arn": slicer})
    aws.schedule("queue", "rate(1 day)", {"Arn": QUEUE})
    aws.schedule("timed", "rate(1 day)", {"Input": '"<aws.scheduler.scheduled-time>"'})
    assert aws.bring() == {}
    reasons = {left["origin"]: left["reason"] for left in aws.report["skipped"]}
    expected = {
        "rule empty": "no target",
        "rule path": "transformer or a path",
        "rule shaped": "transformer or a path",
        "rule secret": "holds a credential",
        "rule merge": "cannot hold its value unchanged",
        "rule tick": "antline's own tick",
        "schedule default/queue": "not a Lambda function",
        "schedule default/timed": "<aws.scheduler.scheduled-time>",
    }
    assert reasons.keys() == expected.keys()
    assert all(words in reasons[origin] for origin, words in expected.items())
    assert "hunter2" not in json.dumps(aws.report)


def test_every_page_is_read(aws, moto):
    def first_only(field):
        def answer(call):
            entries = json.loads(call.forward().data)[field]
            return Response(json.dumps({field: entries[:1], "NextToken": "more"}))

        def rest(call):
            body = {key: value for key, value in call.body.items() if key != "NextToken"}
            return Response(json.dumps({field: json.loads(call.forward(body).data)[field][1:]}))

        return answer, rest

    aws.rule("a", {}, {"Arn": f"{FUNCTION}2"})
    aws.rule("b", {})
    for name in "cd":
        aws.schedule(name, "rate(1 day)")
    pages = [[{"Name": name, "GroupName": "default"}] for name in "cd"]
    moto.fail("ListRules", *first_only("Rules"))
    moto.fail("ListTargetsByRule", *first_only("Targets"))
    moto.fail(
        "GET /schedules",
        Response(json.dumps({"Schedules": pages[0], "NextToken": "more"})),
        Response(json.dumps({"Schedules": pages[1]})),
    )
    assert {*aws.bring()} == {"a-report", "a-report2", "b", "c", "d"}


def test_a_listing_that_is_denied_writes_nothing(aws, moto):
    aws.rule("a", {})
    moto.fail("GET /schedules", error("AccessDeniedException", 403))
    with pytest.raises(Refused, match=r"scheduler answered .* Allow that action in IAM"):
        aws.bring()
    assert not [*aws.folder.glob("*.yaml")]
