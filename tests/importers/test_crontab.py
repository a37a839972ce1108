import json
import os
import pwd
import subprocess
import sys
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from antline.errors import Invalid
from antline.importers import crontab, files, shell
from antline.spec.catalog import load_catalog
from antline.timing.instants import find_zone, instant, local
from antline.timing.templates import render
from support.projects import Puppet

ME = pwd.getpwuid(os.getuid()).pw_name
SAMPLE = """\
# m h dom mon dow command
MAILTO=ops@example.com

# 每日报表
30 2 * * MON-FRI  echo "$(date +\\%F)" >> log
@reboot /opt/start.sh
"""


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "jobs"


@pytest.fixture
def bring(folder):
    """Import a crontab, and give the report and the folder's jobs."""

    def bring(text, system=None):
        report = files.save(crontab.read(text, "tab", "Europe/Berlin", system), folder, "cron")
        folder.mkdir(exist_ok=True)
        catalog = load_catalog(folder)
        assert catalog.problems == []
        return report, catalog.jobs

    return bring


@pytest.fixture
def cli(local, tmp_path):
    (tmp_path / "home").mkdir()
    local.env |= {"HOME": str(tmp_path / "home"), "TZ": "Asia/Tokyo"}
    return local


def only(jobs):
    [job] = jobs.values()
    return job


def notes(report):
    return "\n".join(note for job in report["imported"] for note in job["notes"])


def everything(report, folder):
    return json.dumps(report) + "".join(f"{p.name}{p.read_text()}" for p in folder.iterdir())


def test_imported_lines_run_as_they_did_under_cron(cli, tmp_path):
    cli.env["DB_PASSWORD"] = "from-outside"
    text = r"""
GREETING = "  $HOME stays  "
EMPTY=
LOOKS_LIKE=env:HOME
DB_PASSWORD=hunter2
# surroundings
@daily printf '\%s|' "$PWD" "$PATH" "$GREETING" "${EMPTY-unset}" "$LOOKS_LIKE" "$(cat)" >out; echo $DB_PASSWORD >>out
# fed
@daily dt=x; { cat; echo {dt} '{dt-1d:yyyy}' ${dt}; }%$HOME 100\%%%STDIN%{DataTime}
SHELL=/bin/bash
# bash
@daily [[ -n $BASH ]] && echo {a,b} && exit 3
"""
    cli.cli("import", "crontab", "-", input=text.encode())
    assert [job.paused for job in load_catalog(cli.jobs).jobs.values()] == [True] * 3
    cli.cli("check")
    cli.cli("run", "surroundings")
    assert (tmp_path / "home/out").read_text().split("|") == [
        str(tmp_path / "home"), "/usr/bin:/bin", "  $HOME stays  ", "", "env:HOME", "",
        "from-outside\n",
    ]  # fmt: skip
    fed = cli.json("run", "fed")
    assert fed["digest"] == "$HOME 100%\n\nSTDIN\n{DataTime}\n{dt} {dt-1d:yyyy} x"
    failed = cli.json("run", "bash", status=1)
    assert failed["attempts"] == 1
    assert "status 3" in failed["error"]
    assert "a b" in failed["error"]


def test_runs_overlap_and_nothing_is_caught_up(local):
    files.save(crontab.read("# tick\n0 * * * * true", "tab", "UTC"), local.jobs, "cron")
    path = local.jobs / "tick.yaml"
    path.write_text(path.read_text().replace("paused: true\n", ""))
    scheduler = local.start(at="2027-03-01 00:30")
    worker = Puppet(scheduler)
    scheduler.set_time("2027-03-01 05:30")
    assert worker.claim() == []
    scheduler.set_time("2027-03-01 06:00")
    [first] = worker.claim()
    for second in range(5, 3601, 5):
        scheduler.set_time(
            f"2027-03-01 {6 + second // 3600}:{second // 60 % 60:02}:{second % 60:02}"
        )
        worker.report(first)
    assert len(worker.claim()) == 1
    statuses = [task.status for task in scheduler.tasks("tick")]
    assert (statuses.count("running"), statuses.count("skipped")) == (2, 5)


@settings(max_examples=60)
@given(st.lists(st.sampled_from([*"${}:'\"\\`# é-", "dt", "End", "{dt}", "STDIN", "%", "---"])))
def test_any_text_after_a_percent_sign_arrives_on_standard_input(parts):
    text = "".join(parts) + "."
    expected = "%".join(piece.replace("%", "\n") for piece in text.split("\\%")) + "\n"
    script = render(shell.as_under_cron(f"cat%{text}", "/bin/sh", {}), find_zone("UTC"), 0, 0)
    assert subprocess.check_output(["/bin/sh", "-c", script], text=True) == expected


def test_a_shell_of_another_family_gets_the_line_alone(bring):
    _, jobs = bring("SHELL=/usr/bin/fish\n@daily echo 'a b'")
    assert only(jobs).command.endswith("""exec /usr/bin/fish -c 'echo '"'"'a b'"'"''""")


@pytest.mark.parametrize(
    ("when", "slots"),
    [
        ("*/90 * * * *", ["01 01:00", "01 02:00"]),
        ("10-50/99,30 */48 * * *", ["01 00:10", "01 00:30", "02 00:10"]),
        ("0 9 */45 * *", ["01 09:00", "01 09:00"]),
        ("0 9 * * */10", ["07 09:00", "14 09:00"]),
        ("0 9 * * 6-7", ["06 09:00", "07 09:00", "13 09:00"]),
        ("-05 04 * * sun", ["07 04:05"]),
        ("@Weekly", ["07 00:00"]),
    ],
)
def test_slots_are_those_that_cron_ran(bring, when, slots):
    report, jobs = bring(f"{when} true")
    job = only(jobs)
    moment = instant(datetime(2027, 3, 1, tzinfo=job.zone))
    for slot in slots:
        moment = job.grid.after(moment)
        assert f"{local(moment, job.zone):%d %H:%M}" == slot
    assert ("ran only at" in notes(report)) == ("/" in when)


def test_variables_reach_only_the_lines_below_them(bring):
    report, jobs = bring(
        "@daily a\nCRON_TZ=asia/shanghai\nRANDOM_DELAY=5\nMAILTO=''\n@daily b\n"
        "CRON_TZ=\nTZ=UTC\nMAILTO=me\nHOME=/tmp\n@daily -s c"
    )
    a, b, c = (jobs[name] for name in "abc")
    assert [j.timezone for j in (a, b, c)] == ["Europe/Berlin", "Asia/Shanghai", "Europe/Berlin"]
    assert (a.jitter, str(b.jitter), b.notify, c.notify) == (None, "5m", "never", "always")
    assert (c.cwd, c.env["TZ"], c.concurrency, "TZ" in b.env) == ("/tmp", "UTC", 1, False)
    assert "MAILTO=me: antline sends no mail" in notes(report)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("# Rotate Bob's logs!\n# (weekly)\n@weekly x", "rotate-bobs-logs"),
        ("#Ansible: sync files\n@daily x", "sync-files"),
        ("# About the file\n\n@daily /opt/bin/backup.sh --all", "backup"),
        ("# Help\n# m h  dom mon dow   command\n@daily report", "report"),
        ("# 0 3 * * * old.sh\n@daily new.sh", "new"),
        ("@daily cd /a && nice -n 5 flock /tmp/a.lock python3 manage.py tidy", "manage-tidy"),
        ("@daily test -x /a || { cd / && run-parts --report /etc/cron.daily; }", "cron-daily"),
        ("@daily antline", "antline-2"),
        ("# ../../" + "长" * 200 + "\n@daily x", "长" * 21),
        ("# 🎉\n@daily :", "cron-job"),
    ],
)
def test_a_job_is_named_after_its_comment_or_its_program(bring, folder, text, name):
    assert [*bring(text)[1]] == [name]
    assert f"#   {text.splitlines()[-1]}\n" in (folder / f"{name}.yaml").read_text()


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("@reboot up", "start-up"),
        ("@dayly x", "Did you mean '@daily'"),
        ("61 * * * * x", "Minute 61 is out of range"),
        ("0 22-2 * * * x", "runs backwards"),
        ("0~30 * * * * x", "jitter"),
        ("0 0 12 * * * x", "more than cron's five"),
        ("0 9 * * *", "not five time fields"),
        ("export A=1", "nor NAME=value"),
        ("@daily echo \0", "NUL"),
    ],
)
def test_a_line_that_cannot_move_is_listed_and_stops_no_other(bring, line, reason):
    report, jobs = bring(f"@daily before\n\n{line}\n@daily after")
    [skipped] = report["skipped"]
    assert (skipped["line"], set(jobs)) == (3, {"before", "after"})
    assert reason in skipped["reason"]


@pytest.mark.parametrize(
    "variable",
    [
        "PGPASSWORD=hunter2",
        "MYSQL_PWD='hunter2'",
        "aws_secret_access_key = hunter2",
        "DATABASE_URL=postgres://me:hunter2@db/shop",
        "HOOK=https://hooks.slack.com/services/T1/B2/hunter2",
    ],
)
def test_a_credential_in_a_variable_becomes_a_reference(bring, folder, variable):
    name = variable.split("=")[0].strip()
    report, jobs = bring(f"{variable}\n@daily a\n{variable.replace('r2', 'r2b')}\n@daily b")
    assert [jobs[job].env[name] for job in "ab"] == [f"env:{name}", f"env:{name}_2"]
    assert f"Set {name}_2 where antline runs" in notes(report)
    assert "hunter2" not in everything(report, folder)


@pytest.mark.parametrize(
    "line",
    [
        "@daily PGPASSWORD='a hunter2' pg_dump shop",
        "@daily mysqldump -uroot -phunter2 shop",
        "@daily sh -c 'mysqldump -phunter2 shop'",
        "@daily /opt/tools/mysqldump -phunter2 shop",
        "@daily PGPASSWORD={x9}hunter2 pg_dump shop",
        "@daily curl -s -u me:hunter2 https://example.com",
        "@daily curl 'https://example.com/?a=1&b=2' -u me:hunter2",
        "@daily curl -H Authorization:Bearerhunter2 https://example.com",
        "@daily psql postgres://me:{hunter2@db/shop",
        "@daily curl -H 'Authorization: Bearer hunter2' https://example.com",
        "@daily wget 'https://example.com/cron?a=1&token=hunter2'",
        "@daily sync --password hunter2",
        "@reboot run --password=hunter2",
        "export LOGIN=hunter2",
    ],
)
def test_a_line_with_a_credential_is_listed_without_it(bring, folder, line):
    report, jobs = bring(f"{line}\n# The password: hunter2\n@daily fine")
    assert [*jobs] == ["fine"]
    assert "***" in report["skipped"][0]["original"]
    assert "hunter2" not in everything(report, folder)


def test_what_only_points_at_a_credential_is_kept(bring):
    line = 'TOKEN=$(cat t) mysql -p"$PW" -P3306; mkdir -pv a; sort --key=2; x --password-file f'
    _, jobs = bring(f"SSH_KEY=/etc/key\nBYPASS=1\n@daily {line}")
    assert only(jobs).command.endswith(line)
    assert (only(jobs).env["SSH_KEY"], only(jobs).env["BYPASS"]) == ("/etc/key", "1")


def test_a_user_column_is_recognised_and_another_user_is_pointed_out(bring):
    report, jobs = bring("17 * * * * root\ta\n@daily no-such-user b")
    assert [job.command for job in jobs.values()] == [f"exec </dev/null\n{c}" for c in "ab"]
    assert (jobs["a"].env["LOGNAME"], jobs["b"].cwd) == ("root", "/")
    assert "Cron ran it as no-such-user" in notes(report)
    assert ("ran it as root" in notes(report)) == (ME != "root")


def test_a_word_that_may_be_a_user_or_a_program_is_not_guessed(bring):
    with pytest.raises(Invalid, match=r"tab:1: 'nobody' may be a user or a program.*--system"):
        bring("@daily nobody /a\n@daily cd /b")
    report, jobs = bring("@daily mail -s hello joe\n@daily deployer /opt/a")
    assert jobs["mail"].command.endswith("\nmail -s hello joe")
    assert "no program 'deployer' here" in notes(report)


def test_importing_again_adds_only_new_lines_and_overwrites_nothing(bring, folder):
    folder.mkdir()
    (folder / "a.yaml").write_text("name: A-2\ncommand: mine\n")
    assert {*bring("@daily a\n@daily a")[1]} == {"A-2", "a-3", "a-4"}
    (folder / "moved").mkdir()
    edited = (folder / "a-3.yaml").rename(folder / "moved/b.yaml")
    edited.write_text(edited.read_text().replace("name: a-3", "name: b"))
    report, jobs = bring("@hourly c\n@daily   a\nX=1\n@daily a")
    assert {*jobs} == {"A-2", "b", "a-4", "c"}
    assert [(old["line"], old["changed"]) for old in report["existing"]] == [(2, False), (4, True)]
    assert jobs["A-2"].command == "mine"


def test_defaults_are_cancelled_or_named(bring, folder):
    plain = only(bring("@daily a")[1])
    (folder / "a.yaml").unlink()
    (folder / "antline.yaml").write_text(
        "defaults: {timezone: Asia/Tokyo, retries: 3, timeoutMin: 1, quiet: 01:00-02:00,"
        " workdays: US, jitter: 1m, expires: 1m, max_errors: 2, overlap: queue, stages: prod,"
        " env: {A: b}, cwd: /tmp, missed: all, paused: false, offset: 1m, agent: far, keep: 1d}"
    )
    report, jobs = bring("@daily a")
    own = {"agent", "keep"}
    assert only(jobs).model_dump(exclude=own) == plain.model_dump(exclude=own)
    assert notes(report) == "It takes `agent`, `keep` from `defaults` in antline.yaml."


def test_the_report_lists_what_was_left_as_text_and_as_json(cli, tmp_path):
    (tmp_path / "tab").write_bytes(SAMPLE.replace("\n", "\r\n").encode("utf-16"))
    trial = cli.json("import", "crontab", "tab", "--dry-run")
    assert [(job["line"], job["name"]) for job in trial["imported"]] == [(5, "每日报表")]
    assert [(s["line"], s["original"]) for s in trial["skipped"]] == [(6, "@reboot /opt/start.sh")]
    assert not [*cli.jobs.glob("*.yaml")]
    said = cli.cli("import", "crontab", "tab").stdout
    assert "skipped  tab:6: @reboot /opt/start.sh\n         @reboot is a start-up" in said
    assert "1 paused job written, 1 not carried over." in said
    job = only(load_catalog(cli.jobs).jobs)
    assert (job.timezone, job.command[-6:]) == ("Asia/Tokyo", ">> log")


def test_a_name_that_the_locale_cannot_spell_gives_way_to_the_program(cli):
    cli.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    cli.cli("import", "crontab", "-", input=SAMPLE.encode())
    job = only(load_catalog(cli.jobs).jobs)
    assert job.description == "每日报表"
    assert job.name == ("每日报表" if sys.platform == "darwin" else "echo")


def test_without_a_file_it_reads_the_users_crontab(cli, tmp_path):
    cli.env["PATH"] = str(tmp_path)
    assert "no `crontab` program" in cli.cli("import", "crontab", status=2).stderr
    (tmp_path / "crontab").write_text('#!/bin/sh\n[ "$1" = -l ] && echo "@daily mine"')
    (tmp_path / "crontab").chmod(0o755)
    cli.cli("import", "crontab", "--timezone", "utc")
    assert load_catalog(cli.jobs).jobs["mine"].timezone == "UTC"


@pytest.mark.parametrize(
    ("file", "data", "status", "message"),
    [
        ("missing", b"", 2, "missing cannot be read: No such file"),
        ("-", b"# caf\xe9\n", 2, "Save it as UTF-8"),
        ("-", b"#\n" * 600_000, 2, "over 1 MB"),
        ("-", b"@reboot x", 1, "0 paused jobs written, 1 not carried over"),
    ],
    ids=["missing", "latin-1", "huge", "nothing moves"],
)
def test_input_that_gives_no_job_says_why(cli, file, data, status, message):
    done = cli.cli("import", "crontab", file, input=data, status=status)
    assert message in done.stdout + done.stderr
