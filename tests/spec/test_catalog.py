import os

import pytest

from antline.spec.catalog import load_catalog
from antline.spec.fingerprint import fingerprint
from support.folders import Folder

HOURLY = "window: 1h\ncommand: x\n"


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def messages(catalog):
    return {problem.job: problem.message for problem in catalog.problems}


def test_one_bad_file_of_twenty_is_refused_by_name(folder):
    files = {f"team/j{n}.yaml": "schedule: 0 0 1 2 *\ncommand: x" for n in range(19)}
    catalog = folder.load({**files, "Feb.YML": "command: x\nschedule: 0 0 31 2 *"})
    [problem] = catalog.problems
    assert (problem.file, problem.line) == ("Feb.YML", 2)
    assert (problem.key, problem.job) == ("schedule", "Feb")
    assert len(catalog.jobs) == 19
    assert (catalog.files["Feb"], catalog.files["j0"]) == ("Feb.YML", "team/j0.yaml")


def test_hidden_files_and_editor_droppings_are_not_read(folder):
    junk = [".a.yaml", ".git/b.yaml", "__pycache__/c.yaml", "d.yaml~", "#e.yaml", "f.yaml.bak"]
    catalog = folder.load(dict.fromkeys(junk, "{{{"))
    assert (catalog.jobs, catalog.problems) == ({}, [])


def test_links_are_followed_once_and_what_cannot_be_read_is_reported(folder):
    folder.write({"real/a.yaml": HOURLY})
    (folder.path / "real" / "loop").symlink_to(folder.path)
    (folder.path / "gone.yaml").symlink_to("nowhere")
    os.mkfifo(folder.path / "pipe.yaml")
    catalog = folder.load({})
    assert list(catalog.jobs) == ["a"]
    assert list(messages(catalog)) == ["gone", "pipe"]


def test_a_missing_folder_is_a_problem(tmp_path):
    [problem] = load_catalog(tmp_path / "jbos").problems
    assert "jbos: The folder is missing" in str(problem)


def test_two_jobs_with_one_name_are_both_refused(folder):
    catalog = folder.load({"Sync.yaml": HOURLY, "b.yaml": f"{HOURLY}name: sync", "c.yaml": HOURLY})
    assert list(catalog.jobs) == ["c"]
    first, second = map(str, catalog.problems)
    assert first.startswith("Sync.yaml:1: name = 'Sync' is invalid. The job at b.yaml:3 has")
    assert second.startswith("b.yaml:3: name = 'sync' is invalid. The job at Sync.yaml:1 has")


def test_a_file_name_that_is_no_job_name_asks_for_one(folder):
    [problem] = folder.load({"daily report.yaml": HOURLY}).problems
    assert problem.job is None
    assert "add a `name` key" in problem.message


def test_a_topic_has_one_consumer_in_a_stage(folder):
    files = {
        "a.yaml": "topic: Orders\ncommand: x\nstages: [local, prod]",
        "b.yaml": "topic: orders\ncommand: x\nstages: prod",
        "c.yaml": "topic: orders\ncommand: x\nstages: test",
    }
    assert folder.load(files).jobs["a"].topic == "orders"
    everywhere = folder.load(files, stage=None)
    assert list(everywhere.jobs) == ["c"]
    assert "b consumes it too" in messages(everywhere)["a"]


def test_stages_set_valid_jobs_aside(folder):
    files = {"a.yaml": "handler: only_on.aws\nstages: [Prod]", "b.yaml": f"{HOURLY}stages: all"}
    catalog = folder.load(files)
    assert (list(catalog.jobs), catalog.elsewhere, catalog.problems) == (["b"], {"a"}, [])
    assert "No module 'only_on'" in messages(folder.load(files, "prod"))["a"]


def test_a_job_may_wait_for_one_that_is_paused_or_broken(folder):
    catalog = folder.load(
        {
            "Load.yaml": f"{HOURLY}paused: yes",
            "x.yaml": "name: clean\nschedule: */5 * * * *",
            "y.py": "import antline\n@antline.job(window='1h')\ndef merge(:\n",
            "report.yaml": f"{HOURLY}after: [LOAD, clean, merge]",
        }
    )
    assert catalog.jobs["report"].after == ("Load", "clean", "merge")


@pytest.mark.parametrize(
    ("upstream", "after", "expected"),
    [
        (HOURLY, "lood", "No job has that name. Did you mean 'load'?"),
        ("topic: t\ncommand: x", "load", "no times to wait for"),
        ("command: x", "load", "no times to wait for"),
        (f"{HOURLY}stages: prod", "load", "does not run in the stage local"),
        (HOURLY, "report", "report -> report"),
    ],
)
def test_an_after_that_can_never_be_met_is_refused(folder, upstream, after, expected):
    catalog = folder.load({"load.yaml": upstream, "report.yaml": f"{HOURLY}after: {after}"})
    [problem] = catalog.problems
    assert (problem.job, problem.line) == ("report", 3)
    assert expected in problem.message
    assert "report" not in catalog.jobs


def test_a_cycle_stops_all_its_members_and_no_others(folder):
    waits = {"a": "b", "b": "c, e", "c": "a", "d": "a", "e": "b"}
    catalog = folder.load({f"{job}.yaml": f"{HOURLY}after: {on}" for job, on in waits.items()})
    assert list(catalog.jobs) == ["d"]
    assert "a -> b -> c -> a" in messages(catalog)["a"]


def test_broken_settings_stop_every_job(folder):
    catalog = folder.load({"antline.yaml": "defaults:\n  timezone: Mars", "a.yaml": HOURLY})
    assert (catalog.settings_broken, catalog.jobs, catalog.files) == (True, {}, {"a": "a.yaml"})
    cause, effect = catalog.problems
    assert str(cause).startswith("antline.yaml:2: defaults.timezone = 'Mars' is invalid.")
    assert (effect.job, "antline.yaml is broken" in effect.message) == ("a", True)


@pytest.mark.parametrize(
    "source",
    [
        "raise SystemExit\nasync def run(event, context): ...",
        "from not_installed import work as run",
        "from not_installed import *",
        "if True:\n    run = print",
    ],
)
def test_a_handler_is_found_without_running_its_module(folder, source):
    catalog = folder.load({"etl/orders.py": source, "a.yaml": "handler: etl.orders:run"})
    assert catalog.jobs["a"].handler == "etl.orders.run"


@pytest.mark.parametrize(
    ("handler", "expected"),
    [
        ("orders.rolup", "orders.py does not define 'rolup'. Did you mean 'rollup'?"),
        ("orders.print", "does not define 'print'"),
        ("ordrs.rollup", "Did you mean 'orders'?"),
        ("torn.run", "torn.py:2 is not Python"),
        ("email.run", "Python has its own module 'email'"),
    ],
)
def test_a_missing_handler_is_refused_unless_an_agent_runs_it(folder, handler, expected):
    folder.write(
        {"orders.py": "def rollup(e, c): ...\nprint()", "torn.py": "x = 1\ndef (", "email.py": ""}
    )
    assert expected in folder.problem(f"handler: {handler}")
    assert folder.job(f"handler: {handler}\nagent: gpu").handler == handler


def test_the_fingerprint_changes_with_any_job_or_handler_and_nothing_else(folder):
    seen = [fingerprint(folder.path)]
    for files in ({"a.yaml": "1"}, {"sub/b.py": "1"}, {"sub/b.py": "22"}):
        folder.write(files)
        seen.append(fingerprint(folder.path))
    (folder.path / "a.yaml").rename(folder.path / "c.yaml")
    seen.append(fingerprint(folder.path))
    assert len(set(seen)) == 5
    folder.write({"out.csv": "1", ".antline/x.yaml": "1", "sub/__pycache__/b.pyc": "1"})
    assert fingerprint(folder.path) == seen[-1]


@pytest.mark.parametrize(
    ("keys", "where"),
    [
        ("command: backup\nenv: {PGPASSWORD: hunter22}", "report.yaml:2: env.PGPASSWORD"),
        ("command: x\nenv:\n  DB: postgres://me:hunter22@db/shop", "report.yaml:3: env.DB"),
        ("command: [mysqldump, --password=hunter22, shop]", "report.yaml:1: command"),
        ("command: \"curl -H 'Authorization: Bearer hunter22' x\"", "report.yaml:1: command"),
        (
            "http: https://example.com/sync?token=hunter22a9f3c07be41d5568",
            "report.yaml:1: http.url",
        ),
    ],
)
def test_a_credential_is_kept_out_of_the_ledger(folder, keys, where):
    problem = folder.problem(keys)
    assert problem.startswith(where) and "env:NAME" in problem and "hunter22" not in problem


@pytest.mark.parametrize(
    "keys",
    [
        "command: sync\nenv: {API_TOKEN: 'env:API_TOKEN', SORT_KEY: name, SSH_KEY: ~/.ssh/id}",
        'command: "sync --token=$API_TOKEN --password-file /run/password"',
        "http: 'https://example.com/next?token={Message}&page_token=0'",
        "command: find /var/backups/mysql -mtime +7 -print -delete",
        "command: docker run --name mysql-test -p3306:3306 -u 1000:1000 img",
        "command: gcloud secrets versions access latest --secret=db-name-for-production-2027",
        "command: ./sync --second-pass=true --ask-password=false",
        "command: x\nenv: {MAX_TOKEN: 4096, DB_SECRET: 'arn:aws:secretsmanager:eu-west-1:1:secret:db'}",
    ],
)
def test_what_only_names_a_credential_is_allowed(folder, keys):
    assert folder.job(keys)


@pytest.mark.parametrize(
    ("code", "is_fit"),
    [
        ("def run(): ...", False),
        ("import os\n\nasync def run(event: dict): ...", False),
        ("def run(*values): ...", True),
        ("def run(event, context=None): ...", True),
        ("from functools import cache as wrap\n\n@wrap\ndef run(): ...", True),
        ("from functools import cache as wrap\n@wrap\n\ndef run(event): ...", True),
        ("def run(): ...\n\nrun = print", True),
    ],
)
def test_a_handler_must_take_an_event_and_a_context(folder, code, is_fit):
    catalog = folder.load({"shop.py": code, "job.yaml": "handler: shop.run"})
    fixes = [problem.message.rpartition(". ")[2] for problem in catalog.problems]
    assert fixes == ([] if is_fit else ["Write def run(event, context)."])
