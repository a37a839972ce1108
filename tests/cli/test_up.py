"""`antline up` as a real program, with real signals."""

import json
import signal
import sqlite3
import urllib.request
from collections import Counter
from contextlib import closing

import psutil
import pytest

from support.chat import webhook  # noqa: F401
from support.projects import CHAT, is_gone, until

TEN_THOUSAND = "window: 1m, start: 2020-01-01, end: 2020-01-07 22:40"
ONE_WINDOW = "window: 1d, start: 2020-01-01, end: 2020-01-02"


def test_after_kill_9_a_restart_completes_every_window_and_no_process_is_left(local):
    local.write(
        f"{{name: job, {TEN_THOUSAND}, concurrency: 4, handler: h.script, input: 'time.sleep(0.0005)'}}"
    )
    up = local.up()
    until(lambda: len(local.calls()) > 2_000)
    family = psutil.Process(up.pid).children(recursive=True)
    up.kill()
    until(lambda: all(is_gone(process.pid) for process in family))
    assert len(family) >= 5 and len(local.calls()) < 10_000

    local.cli("up", "--until-idle")
    assert local.json("verify", "job")["completed"] == 10_000
    tasks = local.json("tasks", "job")
    assert Counter(task["status"] for task in tasks) == {"completed": 10_000}
    assert {(c["start"], c["id"]) for c in local.calls()} == {(t["start"], t["id"]) for t in tasks}


def test_two_programs_on_one_ledger_run_each_window_once(project):
    project.write(
        "{name: job, window: 1h, start: 2020-01-01, end: 2020-01-05, concurrency: 4, handler: h.nap, input: 0.02}"
    )
    ups = [project.spawn("up", "--until-idle", "--workers", "2") for _ in range(2)]
    assert [up.wait(60) for up in ups] == [0, 0]
    starts = [call["start"] for call in project.calls() if "done" in call]
    assert len(starts) == len(set(starts)) == 96


def test_killing_the_worker_kills_the_handler_and_all_that_it_started(project):
    project.write(f"{{name: job, {ONE_WINDOW}, handler: h.family}}")
    up = project.up()
    [call] = until(project.calls)
    up.kill()
    until(lambda: all(map(is_gone, call["family"])))


def test_the_worker_outlives_its_warden(local):
    local.write(f"{{name: job, {ONE_WINDOW}, handler: h.hold}}")
    up = local.up()
    [first] = until(local.calls)
    psutil.Process(first["pid"]).parent().kill()
    until(lambda: len(local.calls()) == 2)
    assert is_gone(first["pid"]) and up.poll() is None


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_lets_running_tasks_finish(local, number):
    local.write(f"{{name: job, {ONE_WINDOW}, handler: h.hold}}")
    up = local.up()
    until(local.calls)
    up.send_signal(number)
    until(lambda: "Stopping" in up.output())
    local.release()
    assert up.wait(30) == 0
    assert "1 task completed." in up.output()


def test_a_second_signal_hands_the_task_back_at_no_cost(local):
    local.write(f"{{name: job, {ONE_WINDOW}, retries: 0, handler: h.hold}}")
    up = local.up()
    until(local.calls)
    up.terminate()
    until(lambda: "Stopping" in up.output())
    up.terminate()
    assert up.wait(30) == 0
    local.release()
    assert local.json("up", "--until-idle") == {"completed": 1, "failed": 0, "invalid": []}


def test_a_running_task_shows_its_output_and_progress_and_can_be_cancelled(local):
    local.write(f"{{name: job, {ONE_WINDOW}, handler: h.hold}}")
    up = local.up()
    until(lambda: "holding" in local.cli("logs", "job").stdout)
    assert local.json("tasks", "job")[0]["progress"] == {"done": 1, "total": 4}
    until(lambda: "running" in up.output())
    local.cli("cancel", "job")
    until(lambda: local.json("tasks", "job")[0]["status"] == "cancelled")
    assert is_gone(local.calls()[0]["pid"])


def test_a_locked_store_is_waited_for(local):
    local.write(f"{{name: job, {ONE_WINDOW}, handler: h.hold}}")
    up = local.up()
    until(local.calls)
    with closing(sqlite3.connect(local.store)) as other:
        other.execute("BEGIN EXCLUSIVE")
        local.release()
        until(lambda: "locked" in up.output())
    until(lambda: local.json("tasks", "job")[0]["status"] == "completed")
    assert len(local.calls()) == 1


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="It needs Linux's prlimit.")
def test_a_full_disk_is_waited_for(local):
    local.write(f"{{name: job, {ONE_WINDOW}, handler: h.hold}}")
    up = local.up()
    until(local.calls)
    # No file can grow past its first page, which leaves room for the program's own output.
    psutil.Process(up.pid).rlimit(psutil.RLIMIT_FSIZE, (4096, psutil.RLIM_INFINITY))
    local.release()
    until(lambda: "nothing is lost" in up.output())
    psutil.Process(up.pid).rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
    until(lambda: local.json("tasks", "job")[0]["status"] == "completed")
    assert len(local.calls()) == 1


def test_changed_files_and_handlers_are_reloaded(local):
    def write(word):
        local.write({"word.py": f"def say(event, context): return {word!r}"})

    write("one")
    up = local.up()
    local.write("{name: job, schedule: every 200ms, handler: word.say}")
    until(lambda: "one" in up.output().split())
    write("two")
    until(lambda: "two" in up.output().split())
    local.write("{name: job, schedule: every 200 parsecs, handler: word.say}")
    until(lambda: "jobs.yaml:1" in up.output())


def test_a_backlog_that_holds_both_workers_does_not_hold_up_live_work(local):
    local.write(f"""
        {{name: backlog, {TEN_THOUSAND}, concurrency: 8, handler: h.hold}}
        ---
        {{name: live, schedule: every 1s, handler: h.ok}}""")
    local.up("--workers", "2")
    until(lambda: len(local.calls("live")) >= 3)
    assert len(local.calls("backlog")) == 2


def test_a_digest_reaches_chat_and_the_api_needs_the_token(local, webhook):  # noqa: F811
    local.env["OPS_URL"] = webhook.url
    job = f"{{name: job, {ONE_WINDOW}, handler: h.ok, deliver: ops, notify: always}}"
    local.write({"jobs.yaml": job, "antline.yaml": CHAT})
    up = local.up()
    assert webhook.wait_for(1)[0].json["text"] == "[completed] job\n\nfine"
    token = local.root / "admin-token"
    assert token.stat().st_mode & 0o777 == 0o600
    headers = {"Authorization": f"Bearer {token.read_text().strip()}"}
    with urllib.request.urlopen(
        urllib.request.Request(f"{up.url}/v1/jobs", None, headers)
    ) as reply:
        assert [job["name"] for job in json.load(reply)["items"]] == ["job"]
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(f"{up.url}/v1/jobs")


def test_all_that_is_past_its_keep_is_pruned(local):
    local.write(f"{{name: job, {TEN_THOUSAND}, keep: 1ms, handler: h.script, input: pass}}")
    local.cli("up", "--until-idle")
    with closing(sqlite3.connect(local.store)) as ledger:
        assert ledger.execute("select * from items where part like 'task#%'").fetchall() == []
    assert local.json("verify", "job")["completed"] == 10_000


def test_a_command_does_not_read_again_the_files_that_up_loaded(local):
    imports = local.root / "imports"
    module = (
        f"import antline\nopen({str(imports)!r}, 'a').write('x')\n@antline.job\ndef job(*_): ..."
    )
    local.write({"noted.py": module})
    local.cli("up", "--until-idle")
    assert [job["name"] for job in local.json("list")] == ["job"]
    assert imports.read_text() == "x"
