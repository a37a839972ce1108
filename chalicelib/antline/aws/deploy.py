"""`antline deploy` and `antline destroy`: Chalice's commands, and what Chalice cannot do."""

import json
import logging
import os
import re
import secrets
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from antline.aws.policies import write_policies
from antline.aws.project import Project
from antline.aws.release import LONGEST_LOAD
from antline.aws.stacks import PATIENCE_SECONDS, POLL_SECONDS, Stack
from antline.aws.variables import ADMIN_TOKEN, BRIDGE_TOKEN, Variables
from antline.backends.aws.deployment import CONFIG, Deployment, read_config
from antline.backends.aws.service import Missing, Service
from antline.errors import Refused

LOAD_POLL_SECONDS = 10
STDERR = 2

_FRAME = re.compile(r"^ +File .*\n(?: {4}.*\n)*", re.MULTILINE)

log = logging.getLogger("antline")


def deploy(project: Path, stage: str = "dev", infra_only: bool = False) -> dict[str, Any]:
    """Make or update a stage. Safe to repeat, also after a failure half-way."""
    checked = Project.load(project.resolve(), stage)
    deployment = checked.deployment
    write_policies(checked)  # Chalice's build does it too; a fault should show before any change.
    _add_stage(checked)

    log.info("Setting up the table and the queues of %s", deployment.store)
    ledger = Stack(deployment, "ledger")
    # A table that has outlived its stack is used as it is.
    if ledger.exists() or not _has_table(deployment):
        ledger.apply(checked.root)
    outputs = Stack(deployment, "queues").apply(checked.root)
    warnings = _store_variables(checked) + _written_out(checked)

    url = None
    if not infra_only:
        _chalice(checked.root, "deploy", stage)
        resources = _deployed(checked.root, stage)
        _tune(deployment, resources["sqs_event"]["event_uuid"])
        log.info("Loading the jobs")
        _run_slicer(deployment)
        url = resources["rest_api"]["rest_api_url"]
    tokens = deployment.variables("http")
    return {
        "store": deployment.store,
        "url": url,
        "jobs": sorted(checked.catalog.jobs),
        "admin_token_parameter": f"{tokens}/{ADMIN_TOKEN}",
        "bridge_token_parameter": f"{tokens}/{BRIDGE_TOKEN}",
        "alarm_topic": outputs.get("AlarmTopic"),
        "warnings": warnings,
    }


def destroy(project: Path, stage: str = "dev", delete_table: bool = False) -> dict[str, Any]:
    """Remove a stage. Its table and its secrets stay, for a later deploy, unless told."""
    deployment = Deployment(read_config(project)["app_name"], stage)
    if _deployed(project, stage):
        _chalice(project, "delete", stage)
    with suppress(Missing):
        worker = deployment.resource("worker")
        Service("lambda", deployment).call("get_function", FunctionName=worker)
        raise Refused(
            f"{worker} exists, but .chalice/deployed/{stage}.json does not list it. Get that file "
            "from whoever deployed, or delete the functions by hand; then run this again."
        )
    log.info("Deleting the queues of %s", deployment.store)
    Stack(deployment, "queues").delete()
    table = deployment.resource("ledger")
    existed = _has_table(deployment)
    if delete_table:
        Stack(deployment, "ledger").delete()
        with suppress(Missing):
            Service("dynamodb", deployment).call("delete_table", TableName=table)
        for function in ("http", "worker"):
            variables = Variables(deployment, function)
            for name in variables.read():
                variables.delete(name)
    return {"store": deployment.store, "table": table, "table_kept": existed and not delete_table}


def _add_stage(project: Project) -> None:
    if "ANTLINE_STORE" not in project.variables("worker"):
        stage = project.config.setdefault("stages", {}).setdefault(project.deployment.stage, {})
        stage.setdefault("environment_variables", {})["ANTLINE_STORE"] = project.deployment.store
        text = json.dumps(project.config, indent=2, ensure_ascii=False)
        (project.root / CONFIG).write_text(f"{text}\n", "utf-8")
        log.info("Added the stage %s to %s", project.deployment.stage, CONFIG)


def _has_table(deployment: Deployment) -> bool:
    with suppress(Missing):
        table = deployment.resource("ledger")
        return bool(Service("dynamodb", deployment).call("describe_table", TableName=table))
    return False


def _store_variables(project: Project) -> list[str]:
    """Make the tokens once, and copy `env:` values to SSM. Returns a warning for each gap."""
    warnings = []
    for function, tokens in (("http", (ADMIN_TOKEN, BRIDGE_TOKEN)), ("worker", ())):
        variables = Variables(project.deployment, function)
        stored = variables.read()
        for name in {*tokens} - {*stored}:
            variables.write(name, secrets.token_urlsafe(32))
        for name in project.secret_variables(function):
            value = os.environ.get(name, "").strip()
            if value and value != stored.get(name):
                log.info("Storing %s in SSM, under %s", name, variables.path)
                variables.write(name, value)
            elif not value and name not in stored:
                warnings.append(f"env:{name} has no value on AWS. Set {name}, and deploy again.")
    return warnings


def _written_out(project: Project) -> list[str]:
    settings = project.catalog.settings
    sections = {name: (c.url, c.secret, c.token) for name, c in settings.channels.items()}
    holders = [*sections.items(), *((name, (bot.secret,)) for name, bot in settings.bots.items())]
    return [
        f"antline.yaml holds the credentials of {name}, so every function can read them. "
        "Write env:NAME or ssm:/path in their place."
        for name, values in holders
        if any(values) and not any(value and value.is_reference for value in values)
    ]


def _chalice(project: Path, command: str, stage: str) -> None:
    """In a process of its own: it imports app.py, and changes the folder and the environment."""
    deployment = Deployment(read_config(project)["app_name"], stage)
    start = "import sys, chalice.cli; sys.exit(chalice.cli.main())"
    done = subprocess.run(
        [sys.executable, "-P", "-u", "-c", start, command, "--stage", stage],
        cwd=project,
        env=os.environ | {"ANTLINE_STORE": deployment.store},
        stdout=STDERR,  # Its progress must not mix with the answer to --json.
        stderr=subprocess.PIPE,
        text=True,
    )
    if done.returncode:
        said = _FRAME.split(done.stderr)[-1].strip()
        raise Refused(f"`chalice {command}` failed: {said}\nCorrect that, and run this again.")


def _deployed(project: Path, stage: str) -> dict[str, Any]:
    """The first resource of each type in Chalice's record of a stage."""
    path = project / f".chalice/deployed/{stage}.json"
    resources = json.loads(path.read_bytes())["resources"] if path.exists() else []
    return {resource["resource_type"]: resource for resource in reversed(resources)}


def _tune(deployment: Deployment, mapping: str) -> None:
    """Two settings that Chalice has no word for. Later runs of `chalice deploy` leave them be."""
    functions = Service("lambda", deployment, PATIENCE_SECONDS)
    # Lambda stops a chain of functions and queues at about 16 hops, and a backlog is such a chain.
    for name in (deployment.resource("worker"), deployment.name):
        functions.call("put_function_recursion_config", FunctionName=name, RecursiveLoop="Allow")
    busy = ("Creating", "Enabling", "Disabling", "Updating")  # An update is refused meanwhile.
    while functions.call("get_event_source_mapping", UUID=mapping)["State"] in busy:
        time.sleep(POLL_SECONDS)
    functions.call(
        "update_event_source_mapping",
        UUID=mapping,
        FunctionResponseTypes=["ReportBatchItemFailures"],
    )


def _run_slicer(deployment: Deployment) -> None:
    """So that the jobs are in the ledger, and the package is known to start, when we return."""
    name = deployment.resource("slicer")
    event = dict.fromkeys(("version", "id", "account", "region"), "") | {
        "source": "antline.deploy",
        "detail-type": "Scheduled Event",
        "time": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
    }
    payload = json.dumps({**event, "resources": [], "detail": {}})
    functions = Service("lambda", deployment, LONGEST_LOAD // 1000)
    while True:
        reply = functions.call("invoke", FunctionName=name, Payload=payload)
        answer = json.load(reply["Payload"])
        if not answer.get("loading"):
            break
        log.info("Still loading. The slicer goes on by itself if you stop this.")
        time.sleep(LOAD_POLL_SECONDS)
    if "FunctionError" in reply:
        raise Refused(
            f"The functions are deployed, but {name} failed: {answer.get('errorMessage')}\n"
            f"Read its log: chalice logs --stage {deployment.stage} --name slicer"
        )
    if not answer["current"]:
        raise Refused(
            "A package with a later build time was deployed just now, and its jobs stay for ten "
            "minutes. If nobody else is deploying, check this machine's clock."
        )
    if answer["problems"]:
        lines = ["The functions are deployed, but on Lambda these jobs do not load:"]
        fix = "If a library is missing there, add it to requirements.txt and deploy again."
        raise Refused("\n".join([*lines, *answer["problems"], fix]))
