"""The real `chalice deploy` against moto, and then the deployed zip under AWS's runtime client."""

import base64
import json
import random
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from werkzeug import Request, Response
from werkzeug.serving import make_server

from antline.aws.deploy import deploy, destroy
from antline.backends import connect
from antline.backends.aws.sqs import read_wake
from antline.engine import keys
from antline.engine.records import Task
from antline.errors import Refused
from antline.ledger import Ledger
from antline.ledger.draft import decode
from antline.operations.scope import Scope
from antline.operations.status import status
from antline.scaffold import init
from support import iam
from support.aws import ROOT
from support.lambdas import Lambdas

pytestmark = pytest.mark.filterwarnings("ignore:Tried to parse AWS")

TICK = dict.fromkeys(["version", "id", "account", "region", "source", "time"], "") | {
    "detail-type": "Scheduled Event",
    "resources": [],
    "detail": {},
}
SETTINGS = """
channels:
  ops: {type: webhook, url: "env:OPS_WEBHOOK", secret: "ssm:/team/signing"}
connections:
  shop: "env:SHOP_URL"
"""
JOBS = """
name: hours
window: 1h
start: 2020-01-01
end: 2020-01-02
concurrency: 2
handler: work.hour
---
name: tally
topic: hours
handler: work.tally
---
name: day
window: 1d
start: 2020-01-01
end: 2020-01-02
after: [hours]
handler: work.day
deliver: [ops]
notify: always
"""
HANDLERS = """
import os

def hour(event, context):
    with open(os.environ["RUNS"], "a") as runs:
        print(context.start.hour, file=runs)
    context.emit("hours", context.start.hour)
    return {"hour": context.start.hour}

def tally(event, context):
    return event["detail"]["messages"]

def day(event, context):
    return {"digest": "订单 done", "sees": [os.getenv("SHOP_URL"), os.getenv("OPS_WEBHOOK")]}
"""


@pytest.fixture
def lambdas(moto, tmp_path):
    (tmp_path / "lambda").mkdir()
    lambdas = Lambdas(moto, tmp_path / "lambda")
    yield lambdas
    lambdas.close()


@pytest.fixture
def webhook():
    @Request.application
    def receive(request):
        server.posts.append(json.dumps(request.get_json(), ensure_ascii=False))
        return Response("ok")

    server = make_server("127.0.0.1", 0, receive)
    server.posts, server.url = [], f"http://127.0.0.1:{server.port}/hook-a1b2c3"
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    yield server
    server.shutdown()


def request(method, path, token=None, body=None):
    """API Gateway's event, for an API on which every media type is binary."""
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}"}
    return {
        "resource": "/{proxy+}",
        "path": path,
        "httpMethod": method,
        "headers": headers,
        "multiValueHeaders": {name: [value] for name, value in headers.items()},
        "queryStringParameters": None,
        "multiValueQueryStringParameters": None,
        "pathParameters": {"proxy": path[1:]},
        "requestContext": {"resourcePath": "/{proxy+}", "stage": "api", "path": f"/api{path}"},
        "body": body and base64.b64encode(json.dumps(body, ensure_ascii=False).encode()).decode(),
        "isBase64Encoded": body is not None,
    }


def messages(*bodies):
    return {"Records": [{"messageId": f"m{n}", "body": body} for n, body in enumerate(bodies)]}


def results(store, job):
    items = Ledger(connect(store)).read().scan(keys.tasks("default", job))
    return [json.loads(bytes(decode(item, Task).result)) for item in items]


def jobs(store):
    heads = Scope(Ledger(connect(store)), "default", "test").heads()
    return {head.name for head in heads if not head.retired}


def secret(moto, name):
    return moto.client("ssm").get_parameter(Name=name, WithDecryption=True)["Parameter"]["Value"]


def test_a_deployed_project_works_through_an_unreliable_queue_within_its_policies(
    moto, lambdas, webhook, tmp_path, monkeypatch
):
    project, runs = tmp_path / "shop", tmp_path / "runs"
    init(project)
    folder = project / "chalicelib/jobs"
    (folder / "rollup.yaml").write_text(JOBS)
    (folder / "antline.yaml").write_text(SETTINGS)
    (folder / "work.py").write_text(HANDLERS)
    config = json.loads((project / ".chalice/config.json").read_text())
    config["environment_variables"] = {"RUNS": str(runs)}
    (project / ".chalice/config.json").write_text(json.dumps(config))
    monkeypatch.setenv("OPS_WEBHOOK", webhook.url)
    monkeypatch.setenv("SHOP_URL", "sqlite:///shop.db")
    signing = "whsec_" + base64.b64encode(b"k" * 24).decode()
    moto.client("ssm").put_parameter(Name="/team/signing", Value=signing, Type="SecureString")

    command = [Path(sys.executable).with_name("antline"), "deploy", "--stage", "prod", "--json"]
    deployed = json.loads(subprocess.check_output(command, cwd=project))
    store = deployed["store"]
    assert (store, deployed["warnings"]) == ("aws://shop/prod", [])
    assert jobs(store) == {"hello", "hours", "tally", "day"}
    slicer, http = lambdas["shop-prod-slicer"], lambdas["shop-prod"]
    workers = [lambdas["shop-prod-worker"], lambdas.cold("shop-prod-worker")]

    def tallied():
        return sorted(hour for batch in results(store, "tally") for hour in batch or ())

    # The deploy's own wakes are all lost. Of later ones, a third are lost and a third repeated.
    assert moto.take_messages(store)
    chance, repeated, give_up = random.Random(7), [], time.monotonic() + 60
    while not webhook.posts or len(tallied()) < 24:
        assert time.monotonic() < give_up, workers[0].log.read_text()
        slicer(TICK)
        while bodies := [body for body, delay in moto.take_messages(store) if not delay]:
            for body in bodies:
                copies = chance.choice([0, 1, 2])
                repeated += [body] * (copies == 2)
                with ThreadPoolExecutor() as threads:
                    calls = [threads.submit(worker, messages(body)) for worker in workers[:copies]]
                assert [call.result() for call in calls] == [{"batchItemFailures": []}] * copies
        for name, event in lambdas.queued * 2:
            lambdas[name](event)
    for body in repeated:  # And once more, long after.
        assert workers[0](messages(body)) == {"batchItemFailures": []}
    assert {read_wake(body).key[0] for body in repeated} >= {keys.heads("default")}
    for name, event in lambdas.queued:
        lambdas[name](event)

    assert sorted(map(int, runs.read_text().split())) == [*range(24)]
    assert results(store, "hours") == [{"hour": hour} for hour in range(24)]
    assert tallied() == [*range(24)]
    assert results(store, "day")[0]["sees"] == ["sqlite:///shop.db", None]
    assert ["订单 done" in post for post in webhook.posts] == [True]
    stray = workers[0](messages(repeated[0], "not a wake"))
    assert stray == {"batchItemFailures": [{"itemIdentifier": "m1"}]}

    admin, bridge = (secret(moto, deployed[f"{r}_token_parameter"]) for r in ("admin", "bridge"))
    assert http(request("GET", "/health"))["statusCode"] == 200
    assert http(request("GET", "/v1/jobs", bridge))["statusCode"] == 401
    listed = json.loads(http(request("GET", "/v1/jobs", admin))["body"])
    assert {job["name"] for job in listed["items"]} == {"hello", "hours", "tally", "day"}
    assert http(request("POST", "/chatnode", bridge, {"text": "你好"}))["statusCode"] == 200
    assert "你好" in webhook.posts[-1]
    ask = {"name": "box", "labels": ["gpu"], "reports": [], "free": 1, "spare": False}
    ask |= {"running": 0, "completed": 0, "failed": 0}
    assert http(request("POST", "/v1/agent/work", admin, ask))["statusCode"] == 200

    ticks = [json.loads(line) for line in slicer.log.read_text().splitlines() if "_aws" in line]
    (metric,) = ticks[0]["_aws"]["CloudWatchMetrics"]
    assert (metric["Namespace"], metric["Dimensions"]) == ("antline", [["service"]])
    assert (ticks[0]["service"], ticks[0]["Ticks"]) == ("shop-prod", [1])
    assert status(Scope(Ledger(connect(store)), "default", "test"))["last_tick"]
    assert '"job":"hours"' in workers[0].log.read_text()

    files = [path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    shown = [path.read_bytes() for path in files]
    shown += [repr(function.config).encode() for function in (slicer, http, *workers)]
    for value in (webhook.url, signing, admin, bridge):
        assert not any(value.encode() in content for content in shown)

    for function in (slicer, workers[0], http):
        check_policy(moto, function)


def check_policy(moto, function):
    role = function.role
    policy = moto.client("iam").get_role_policy(RoleName=role, PolicyName=role)["PolicyDocument"]
    grants = iam.grants(policy)
    needs = set().union(*(iam.needs(call) for call in moto.calls if call.caller == function.key))
    denied = {need for need in needs if not any(iam.covers(grant, need) for grant in grants)}
    unused = {grant for grant in grants if not any(iam.covers(grant, need) for need in needs)}
    assert denied == set(), role
    # Any decision may guard an item that it then leaves as it is; which do depends on timing.
    excused = iam.BY_LAMBDA | {"dynamodb:ConditionCheckItem"}
    assert {grant for grant in unused if grant[0] not in excused} == set(), role


def test_this_repository_deploys_by_chalice_alone_and_its_table_outlives_it(
    moto, lambdas, tmp_path
):
    def chalice_deploy():
        command = [Path(sys.executable).with_name("chalice"), "deploy"]
        return subprocess.run(command, cwd=project, capture_output=True, text=True)

    project, store = tmp_path / "checkout", "aws://antline/dev"
    skip = shutil.ignore_patterns("__pycache__", "deployments", "deployed")
    for folder in ("chalicelib", ".chalice", "infra"):
        shutil.copytree(ROOT / folder, project / folder, ignore=skip)
    shutil.copy(ROOT / "app.py", project)
    extra = project / "chalicelib/jobs/extra.yaml"
    extra.parent.mkdir(exist_ok=True)

    first = deploy(project, "dev", infra_only=True)
    token = secret(moto, first["admin_token_parameter"])
    extra.write_text("command: 'true'\ntimeout: 1h\n")
    refused = chalice_deploy()
    assert refused.returncode == 1
    assert "extra.yaml:2: timeout = '1h'" in refused.stderr
    assert "Traceback" not in refused.stderr

    extra.write_text("command: 'true'\n")
    assert "found no wheel of aws_lambda_powertools" in chalice_deploy().stderr
    shutil.copy(ROOT / "requirements.txt", project)
    assert chalice_deploy().returncode == 0
    old_slicers = [lambdas["antline-dev-slicer"], lambdas.cold("antline-dev-slicer")]
    old_slicers[0](TICK)
    assert "extra" in jobs(store)
    identity = Ledger(connect(store)).identity

    record = project / ".chalice/deployed/dev.json"
    record.rename(tmp_path / "record")
    with pytest.raises(Refused, match="does not list it"):
        destroy(project, "dev")
    (tmp_path / "record").rename(record)
    extra.write_text("a broken job must not stop a destroy")
    assert destroy(project, "dev")["table_kept"]
    names = [f["FunctionName"] for f in moto.client("lambda").list_functions()["Functions"]]
    assert not [name for name in names if name.startswith("antline-dev")]
    assert "QueueUrls" not in moto.client("sqs").list_queues(QueueNamePrefix="antline-dev")

    extra.write_text("name: renamed\ncommand: 'true'\n")
    assert deploy(project, "dev")["url"].startswith("https://")
    assert Ledger(connect(store)).identity == identity
    assert secret(moto, first["admin_token_parameter"]) == token
    assert [slicer(TICK)["current"] for slicer in old_slicers] == [False, False]
    assert jobs(store) & {"extra", "renamed"} == {"renamed"}

    assert chalice_deploy().returncode == 0  # An update in place, which keeps what we tuned.
    mappings = moto.client("lambda").list_event_source_mappings()["EventSourceMappings"]
    (mapping,) = [each for each in mappings if "antline-dev" in each["EventSourceArn"]]
    assert mapping["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
    assert mapping["ScalingConfig"] == {"MaximumConcurrency": 200}
    assert moto.recursion["antline-dev-worker"] == moto.recursion["antline-dev"] == "Allow"

    assert not destroy(project, "dev", delete_table=True)["table_kept"]
    assert "antline-dev-ledger" not in moto.client("dynamodb").list_tables()["TableNames"]
    left = moto.client("ssm").get_parameters_by_path(Path="/antline/antline", Recursive=True)
    assert left["Parameters"] == []
