"""What a deploy decides before and around Chalice: refusals, policies, secrets and stacks."""

import json

import pytest
from werkzeug import Response

from antline.aws.deploy import deploy, destroy
from antline.aws.policies import policy
from antline.aws.project import Project
from antline.aws.variables import Variables
from antline.backends.aws.deployment import Deployment
from antline.errors import Invalid, Refused
from antline.scaffold import init
from support import iam
from support.aws import error

pytestmark = pytest.mark.filterwarnings("ignore:Tried to parse AWS")

SETTINGS = """
channels:
  ops: {type: dingtalk, url: "env:OPS_URL", secret: "ssm:/chat/ops"}
connections:
  shop: "ssm:/db/shop"
"""
JOBS = """
name: by-name
lambda: resize:live
---
name: by-arn
lambda: arn:aws:lambda:eu-west-1:111122223333:function:bill
---
name: call
http: {url: "https://example.com", headers: {Authorization: "ssm:/api/key"}}
---
name: remote
command: "true"
env: {KEY: "ssm:/agent/key"}
agent: office
timeout: 2h
---
name: elsewhere
lambda: prod-only
stages: [prod]
"""


@pytest.fixture
def project(tmp_path, moto):
    root = tmp_path / "checks"
    init(root)
    moto.calls.clear()
    yield root
    moto.faults.clear()
    for stage in ("dev", "qa_2"):
        destroy(root, stage, delete_table=True)


def write(project, name, text):
    (project / "chalicelib/jobs" / name).write_text(text)


def configure(project, **keys):
    path = project / ".chalice/config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | keys))


def allowed(project, function, action):
    grants = iam.grants(policy(Project.load(project, "dev"), function))
    return {resource for granted, resource in grants if granted == action}


def test_every_fault_is_named_before_anything_is_made(project, moto):
    write(project, "slow.yaml", "command: 'true'\ntimeout: 15m\n")
    write(project, "longest.yaml", "command: 'true'\ntimeout: 14m\n")
    write(project, "typo.yaml", "command: 'true'\nshedule: '@daily'\n")
    with pytest.raises(Refused) as refusal:
        deploy(project)
    assert "slow.yaml:2: timeout = '15m'" in str(refusal.value)
    assert "give the job an `agent`" in str(refusal.value)
    assert "typo.yaml:2" in str(refusal.value)
    assert "longest" not in str(refusal.value)
    assert moto.calls == []


def test_the_longest_timeout_follows_the_worker_functions_own(project):
    configure(project, lambda_functions={"worker": {"lambda_timeout": 300}})
    with pytest.raises(Refused, match=r"hello.yaml:2: timeout = '10m' .* 4m or less"):
        deploy(project)


def test_each_function_may_read_only_its_own_secrets(project):
    write(project, "antline.yaml", SETTINGS)
    write(project, "more.yaml", JOBS)
    parameter = "arn:*:ssm:*:*:parameter{}".format
    assert allowed(project, "http", "ssm:GetParameter") == {parameter("/chat/ops")}
    assert allowed(project, "worker", "ssm:GetParameter") == {
        parameter("/db/shop"),
        parameter("/api/key"),
    }
    assert allowed(project, "http", "ssm:GetParametersByPath") == {
        parameter("/antline/checks/dev/http")
    }
    assert allowed(project, "worker", "ssm:GetParametersByPath") == set()
    assert "ssm:" not in json.dumps(policy(Project.load(project, "dev"), "slicer"))


def test_the_worker_may_invoke_exactly_the_functions_that_this_stage_names(project):
    write(project, "more.yaml", JOBS)
    assert allowed(project, "worker", "lambda:InvokeFunction") == {
        "arn:*:lambda:*:*:function:checks-dev",
        "arn:*:lambda:*:*:function:resize:live",
        "arn:aws:lambda:eu-west-1:111122223333:function:bill",
    }


def test_a_users_own_statements_are_kept_and_a_broken_policy_is_named(project):
    path = project / ".chalice/policy-worker.json"
    bucket = {"Effect": "Allow", "Action": "s3:GetObject", "Resource": "${Stage}/${aws:userid}"}
    path.write_text(json.dumps({"Statement": [bucket]}))
    assert allowed(project, "worker", "s3:GetObject") == {"dev/${aws:userid}"}
    path.write_text("{")
    with pytest.raises(Invalid, match=r"policy-worker\.json is not an IAM policy"):
        deploy(project)


def test_a_chat_secret_in_the_committed_config_is_refused(project):
    write(project, "antline.yaml", SETTINGS)
    configure(project, environment_variables={"OPS_URL": "https://example.com/hook"})
    with pytest.raises(Refused, match="OPS_URL is a secret") as refusal:
        deploy(project)
    assert "example.com" not in str(refusal.value)


def test_a_stage_that_was_copied_cannot_share_anothers_ledger(project):
    dev = json.loads((project / ".chalice/config.json").read_text())["stages"]["dev"]
    configure(project, stages={"prod": dev})
    with pytest.raises(Invalid, match="Make it 'aws://checks/prod'"):
        deploy(project, "prod")


def test_a_secret_is_stored_once_and_later_deploys_need_not_know_it(project, monkeypatch):
    write(project, "antline.yaml", SETTINGS)
    write(project, "keys.yaml", "command: 'true'\nenv: {KEY: 'env:AWS_SECRET_ACCESS_KEY'}\n")
    http, worker = (Variables(Deployment("checks", "qa_2"), name) for name in ("http", "worker"))
    assert deploy(project, "qa_2", infra_only=True)["warnings"] == [
        "env:OPS_URL has no value on AWS. Set OPS_URL, and deploy again."
    ]
    tokens = http.read()
    monkeypatch.setenv("OPS_URL", "https://example.com/hook\n")
    deploy(project, "qa_2", infra_only=True)
    monkeypatch.delenv("OPS_URL")
    assert deploy(project, "qa_2", infra_only=True)["warnings"] == []
    assert http.read() == tokens | {"OPS_URL": "https://example.com/hook"}
    assert worker.read() == {}


def test_a_credential_that_is_written_out_gets_a_warning(project):
    write(project, "antline.yaml", "channels: {ops: {type: slack, url: 'https://example.com/x'}}")
    (warning,) = deploy(project, infra_only=True)["warnings"]
    assert "credentials of ops" in warning


def test_a_table_that_outlived_its_stack_is_used_as_it_is(project, moto):
    key = {"AttributeName": "pk"}
    moto.client("dynamodb").create_table(
        TableName="checks-dev-ledger",
        KeySchema=[key | {"KeyType": "HASH"}],
        AttributeDefinitions=[key | {"AttributeType": "S"}],
        BillingMode="PAY_PER_REQUEST",
    )
    deploy(project, infra_only=True)
    stacks = moto.client("cloudformation").describe_stacks()["Stacks"]
    live = {stack["StackName"] for stack in stacks if stack["StackStatus"] == "CREATE_COMPLETE"}
    assert {name for name in live if name.startswith("checks-")} == {"checks-dev-queues"}


def test_a_stack_that_rolls_back_is_reported_with_its_cause(project, moto):
    def answer(action, xml):
        result = f"<{action}Result>{xml}</{action}Result>"
        return Response(f"<{action}Response>{result}</{action}Response>")

    def stack(status):
        member = f"<member><StackStatus>{status}</StackStatus></member>"
        return answer("DescribeStacks", f"<Stacks>{member}</Stacks>")

    def event(status, reason):
        return (
            f"<member><LogicalResourceId>Ledger</LogicalResourceId><ResourceStatus>{status}"
            f"</ResourceStatus><ResourceStatusReason>{reason}</ResourceStatusReason></member>"
        )

    events = [
        event("UPDATE_FAILED", "Too many tables"),
        event("UPDATE_IN_PROGRESS", "User Initiated"),
        event("UPDATE_FAILED", "An old story"),
    ]
    moto.fail(
        "POST /",
        *[stack("CREATE_COMPLETE")] * 2,
        answer("UpdateStack", ""),
        stack("UPDATE_ROLLBACK_COMPLETE"),
        answer("DescribeStackEvents", f"<StackEvents>{''.join(events)}</StackEvents>"),
    )
    with pytest.raises(Refused, match=r"checks-dev-ledger.\nLedger: Too many tables\nCorrect"):
        deploy(project, infra_only=True)


def test_a_deployer_without_permission_is_told_so(project, moto):
    moto.fail("DescribeTable", error("AccessDeniedException"))
    with pytest.raises(Refused, match="Allow that action in IAM"):
        deploy(project)


def test_a_failure_of_chalice_is_shown_without_its_traceback(project):
    (project / "app.py").write_text("raise RuntimeError('no app today')")
    with pytest.raises(Refused, match="`chalice deploy` failed: RuntimeError: no app today\n"):
        deploy(project)


def test_a_folder_that_is_no_project_is_refused(tmp_path):
    with pytest.raises(Invalid, match="`antline init` makes a project"):
        deploy(tmp_path)
