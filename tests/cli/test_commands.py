"""The commands, as they are typed."""

import csv
import json
import shlex
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from uuid import UUID

import pytest
from typer.main import get_command

from antline.cli import load_commands
from support.chat import webhook  # noqa: F401
from support.projects import CHAT

EXAMPLES = Path(__file__).parents[2] / "chalicelib/jobs"
DAYS = "{name: job, window: 1d, start: 2020-01-01, end: 2020-01-06, retries: 0, handler: h.ok}"


def test_the_example_rolls_up_a_year_of_real_readings(local):
    local.env["ANTLINE_JOBS"] = str(EXAMPLES)
    local.cli("up", "--until-idle", "--fail-on-error")
    days = defaultdict(list)
    with (EXAMPLES / "data/seattle-temps.csv").open() as file:
        for row in csv.DictReader(file):
            days[row["date"][:10].replace("/", "-")].append(float(row["temp"]))
    results = {task["start"][:10]: task["result"] for task in local.json("tasks", "seattle-daily")}
    assert {day: (each["count"], each["total"]) for day, each in results.items()} == {
        day: (len(temps), round(sum(temps), 1)) for day, temps in days.items()
    }
    assert [job["totals"]["count"] for job in local.json("list")] == [8759, 8759]
    assert "Complete: 365 windows completed" in local.cli("verify", "seattle-daily").stdout


def test_a_failure_is_found_explained_and_repaired(project):
    project.write(DAYS)
    project.fail("2020-01-03T00:00:00Z")
    assert (
        "RuntimeError: it broke"
        in project.cli("up", "--until-idle", "--fail-on-error", status=1).stdout
    )
    assert "2020-01  █ █ x █ █\n" in project.cli("verify", "job", status=1).stdout
    assert project.json("why", "job", "2020-1-3 12:00")["status"] == "failed"
    [task] = project.json("tasks", "job", "--status", "FAILED")
    assert "Traceback" in project.json("logs", "job", task["id"])[0]["output"]
    project.mend()
    assert f"Store: {project.store}" in project.cli("retry", "job", task["id"]).stderr
    project.cli("up", "--until-idle", "--fail-on-error")
    assert project.json("list")[0]["watermark"] == "2020-01-06T00:00:00Z"


def test_run_waits_and_answers_with_the_task(local, webhook):  # noqa: F811
    local.env["OPS_URL"] = webhook.url
    job = "{name: job, schedule: '@yearly', handler: h.ok, deliver: ops}"
    local.write({"jobs.yaml": job, "antline.yaml": CHAT})
    task = local.json("run", "JOB", "--input", '{"a": 1}', "--time", "2020-01-01")
    assert (task["status"], task["time"]) == ("completed", "2020-01-01T00:00:00Z")
    assert [each["state"] for each in task["deliveries"]] == ["delivered"]
    assert local.calls()[0]["input"] == {"a": 1}
    local.fail()
    assert "it broke" in local.cli("run", "job", "--no-deliver", status=1).stdout
    assert len(webhook.posts) == 1
    assert [each["state"] for each in local.json("outbox")] == ["delivered"]


def test_backfill_waits_without_up_and_runs_nothing_else(local):
    local.write(DAYS)
    local.cli("backfill", "job", "--from", "2019-12-01", "--to", "2019-12-04", "--wait")
    assert local.times(key="start") == ["12-01 00:00", "12-02 00:00", "12-03 00:00"]
    found = local.json("tasks", "job", "--from", "2019-12-02", "--to", "2019-12-03")
    assert [task["start"] for task in found] == ["2019-12-02T00:00:00Z"]


def test_an_invalid_job_is_reported_and_stops_no_other(local):
    local.write({"jobs.yaml": DAYS, "report.yaml": "handler: h.ok\nschedule: 0 24 * * *"})
    assert "report.yaml:2: schedule = '0 24 * * *'" in local.cli("check", status=1).stdout
    assert {job["name"]: job["state"] for job in local.json("list")} == {
        "job": "active",
        "report": "error",
    }
    assert local.json("up", "--until-idle") == {"completed": 5, "failed": 0, "invalid": ["report"]}
    (local.jobs / "report.yaml").unlink()
    assert [job["name"] for job in local.json("list")] == ["job"]


def test_plan_shows_changes_and_makes_none(local):
    local.write(DAYS)
    local.cli("pause", "job")
    local.write({"jobs.yaml": DAYS.replace("1d", "12h"), "new.yaml": DAYS.replace("job", "new")})
    steps = [
        (step["job"], step["change"], step["keys"], step["backlog"]) for step in local.json("plan")
    ]
    assert steps == [("job", "change", {"window": ["1d", "12h"]}, 0), ("new", "add", {}, 5)]
    assert len(local.json("plan")[0]["keys"]) == 1


def test_a_shared_store_takes_no_job_files_from_a_command(local, aws_store):
    local.write(DAYS)
    assert local.json("list", "--store", aws_store) == []


def test_an_operators_command_does_not_create_the_default_store(local):
    local.write(DAYS)
    del local.env["ANTLINE_STORE"]
    assert [job["name"] for job in local.json("list")] == ["job"]
    assert "There is no store" in local.cli("pause", "job", status=2).stderr
    assert not (local.root / ".antline").exists()


def test_another_apps_name_does_not_copy_the_jobs_into_it(local):
    local.write(DAYS)
    local.cli("up", "--until-idle")
    local.cli("app", "add", "shop")
    assert local.json("list", "--app", "shop") == []
    assert "typo" in local.cli("list", "--app", "typo", status=2).stderr
    local.cli("up", "--until-idle")
    assert len(local.calls()) == 5


def test_a_newer_ledger_is_refused_before_anything_is_done(local):
    local.write(DAYS)
    local.cli("list")
    with closing(sqlite3.connect(local.store)) as database, database:
        identity = json.dumps({"format": 999, "id": "x"}).encode()
        database.execute("UPDATE items SET data = ? WHERE sort = 'identity'", [identity])
    assert "Upgrade antline" in local.cli("up", "--until-idle", status=1).stderr
    assert local.calls() == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("pause jbo", "Did you mean 'job'?"),
        ("tasks job --status done", "Use one of ready"),
        ("logs job 123", "has no task"),
        ("why job 01/02/2024", "01/02/2024"),
        ("run job --input {", "is not JSON"),
        ("pause job --until 2020-01-01", "is past"),
        ("list --bogus", "No such option"),
        ("list --jobs nowhere", "There is no folder nowhere"),
    ],
)
def test_a_wrong_call_says_what_to_do(local, words, message):
    local.write(DAYS)
    assert message in local.json(*words.split(), status=2)["error"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_lines_are_read_however_they_were_saved(local, encoding):
    local.write("{name: job, topic: orders, handler: h.ok}")
    local.cli("emit", "orders", "-", input='{"名": 1}\r\n\r\n "a\u2028b" \r\n'.encode(encoding))
    local.cli("up", "--until-idle")
    assert local.calls()[0]["messages"] == [{"名": 1}, "a\u2028b"]


def test_a_bad_line_is_named_and_nothing_is_sent(local):
    local.write("{name: job, topic: orders, handler: h.ok}")
    assert "Line 3" in local.cli("emit", "orders", "-", input=b"1\n\n{oops}\n", status=2).stderr
    assert local.json("up", "--until-idle")["completed"] == 0


def test_next_and_render_need_no_project(local):
    local.env.clear()
    words = ("next", "0 9 * * 1", "--timezone", "asia/shanghai", "--after", "2027-01-01")
    assert local.json(*words, "--count", "2") == ["2027-01-04T01:00:00Z", "2027-01-11T01:00:00Z"]
    assert "Monday" in local.cli(*words).stdout
    assert local.json("render", "${dt-1d}", "--time", "2027-03-01") == "20270228"


def test_check_gives_the_line_of_what_this_machine_lacks(local):
    local.write("name: job\nschedule: '@daily'\ncommand: [no-such-program]\ntimeout: 1h")
    problems = local.json("check", "--stage", "prod", status=1)["problems"]
    assert [(each["key"], each["line"]) for each in problems] == [("command", 3), ("timeout", 4)]


def test_a_schedule_that_the_shell_has_split_is_joined_and_one_that_it_expanded_is_refused(local):
    assert local.json("next", "every", "1d", "--after", "2027-03-01")[0] == "2027-03-02T00:00:00Z"
    assert "Use quotes" in local.cli("next", "0", "9", "jobs", "jobs", "jobs", status=2).stderr


def test_a_range_may_be_in_days_and_must_not_be_reversed(local):
    local.write(
        "{name: job, window: 1d, start: 2020-01-01, timezone: Asia/Tokyo, handler: h.script, input: pass}"
    )
    plan = local.json("backfill", "job", "--from", "3d ago", "--to", "yesterday", "--dry-run")
    assert (plan["tasks"], plan["jobs"][0]["end"][10:]) == (2, "T15:00:00Z")
    done = local.cli("tasks", "job", "--from", "today", "--to", "yesterday", status=2)
    assert "is empty" in done.stderr


def test_a_task_has_the_trace_id_that_its_handler_saw(local):
    local.write(
        {
            "traced.py": "def run(event, context): return context.trace_id",
            "job.yaml": "handler: traced.run",
        }
    )
    task = local.json("run", "job")
    assert task["trace_id"] == task["result"] == UUID(task["id"]).hex


def test_status_counts_a_run_until_idle_as_a_tick(local):
    local.write("{name: job, window: 1d, handler: h.script}")
    local.cli("up", "--until-idle")
    local.cli("backfill", "job", "--from", "2020-01-01", "--to", "2020-01-02")
    shown = local.cli("status").stdout
    assert " ago" in shown and "1 backfill under way" in shown


def test_tasks_shows_which_code_ran_each_window(local):
    job = "{window: 1d, start: 2020-01-01, end: 2020-01-03, handler: shop.run}"
    local.write({"job.yaml": job, "shop.py": "def run(event, context): return 'wrong'"})
    local.cli("up", "--until-idle")
    assert "CODE" not in local.cli("tasks", "job").stdout
    local.write({"shop.py": "def run(event, context): return 'right'"})
    local.cli("backfill", "job", "--from", "2020-01-02", "--to", "2020-01-03", "--wait")
    fixed, bad, first = local.json("tasks", "job")
    assert fixed["code"] != bad["code"] == first["code"]
    assert fixed["code"] in local.cli("tasks", "job").stdout
    assert f"code {bad['code']}" in local.cli("logs", "job").stdout


def test_help_is_plain_and_grouped_and_each_commands_examples_parse(local):
    shown = local.cli("--help").stdout
    assert shown.isascii() and "\nRepair:\n  waive " in shown and "\nExamples:\n" in shown
    assert local.cli("pause", status=2).stderr.isascii()
    root = get_command(load_commands())
    for name, top in root.commands.items():
        for command in getattr(top, "commands", {"": top}).values():
            assert command.epilog, name
            for example in command.epilog.splitlines():
                first, *words = shlex.split(example.partition(" >")[0].partition(" <")[0])
                assert first == name
                command.make_context(name, words[command is not top and words[0] == command.name :])


def test_a_poison_message_counts_as_one_failure(local):
    local.write("{name: job, topic: t, retries: 0, handler: h.ok}")
    local.fail("bad")
    local.cli("emit", "t", '"a"', '"bad"', '"c"', '"d"')
    assert local.json("up", "--until-idle")["failed"] == 1
