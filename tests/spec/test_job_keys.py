import json
import re
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from antline.errors import Invalid
from antline.spec.build import parse_job
from antline.spec.job import WRITTEN_KEYS, Job
from antline.spec.names import check_name
from antline.spec.settings import Settings
from antline.timing.instants import iso
from support.folders import Folder

SETTINGS = """
    alerts: ops
    default_channel: Team
    channels:
      ops: {type: slack, url: "env:OPS"}
      Team: {type: slack, url: "env:TEAM"}
    connections: {shop: "env:SHOP"}
    calendars:
      factory: {country: de, subdivision: by, weekend: [Sun], holidays: [2027-1-5]}
"""


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("schedule: 0 9 * * *\ncommand: x", ("schedule", "10m", "retry", None, "always", "0s")),
        ("schedule: 0 9 * * *\nprompt: x", ("schedule", "45m", "fail", None, "always", "0s")),
        ("window: 1h\nlambda: x", ("window", "10m", "retry", 100, "failure", "15s")),
        ("topic: t\nhttp: https://a.test", ("topic", "10m", "retry", 100, "failure", "0s")),
        ("command: x\nmax_errors: Off", ("manual", "10m", "retry", None, "failure", "0s")),
    ],
)
def test_defaults_follow_the_trigger_and_the_action(folder, text, expected):
    job = folder.job(text)
    timeout, offset = str(job.timeout), str(job.offset)
    assert (job.trigger, timeout, job.on_crash, job.max_errors, job.notify, offset) == expected
    assert job.retries is None


def test_windows_are_anchored_at_the_start_in_the_jobs_zone(folder):
    job = folder.job(
        "window: 5h\ncatchup: 10h\nstart: 2027-01-01\ntimezone: Asia/Shanghai\nlambda: f"
    )
    assert iso(job.starts) == "2026-12-31T16:00:00Z"
    assert iso(job.grid.after(job.starts)) == "2026-12-31T21:00:00Z"
    assert iso(job.catchup_grid.after(job.starts)) == "2027-01-01T02:00:00Z"


def test_a_dsh_routine_loads_unchanged_with_or_without_channels(folder):
    routine = """
        name: nightly-tests
        schedule: "0 2 * * *"
        timezone: Asia/Shanghai
        prompt: |
          Run the tests: all of them.
        cwd: ~/code/app
        profile: headless
        overlap: cancel-previous
        timeoutMin: 30
        deliver:
          - type: file
          - type: chatnode
    """
    job = folder.job(routine)
    assert (job.prompt, str(job.timeout)) == ("Run the tests: all of them.\n", "30m")
    assert (job.to_file, job.channels) == (True, ())
    assert folder.job(routine, SETTINGS).channels == ("Team",)


def test_failures_go_to_the_jobs_channels_or_else_to_the_alerts(folder):
    assert folder.job("command: x", SETTINGS).alert_channels == ("ops",)
    job = folder.job("command: x\ndeliver: [TEAM, {type: chatnode}]", SETTINGS)
    assert (job.channels, job.alert_channels, job.to_file) == (("Team",), ("Team",), False)


def test_a_default_is_used_only_where_it_applies_and_the_job_is_silent(folder):
    settings = "defaults: {overlap: queue, offset: 1m, timeout: 5m, quiet: 1:00-2:00}"
    window = folder.job("window: 1h\ncommand: x", settings)
    assert (window.overlap, str(window.offset), str(window.quiet)) == ("skip", "1m", "01:00-02:00")
    cron = folder.job("schedule: every 1h\ncommand: x\ntimeoutMin: 0.5\nquiet: off", settings)
    assert (cron.overlap, str(cron.offset), str(cron.timeout)) == ("queue", "0s", "30s")
    assert cron.quiet is None


def test_a_fault_in_an_inherited_value_says_where_it_came_from(folder):
    assert "comes from `defaults`" in folder.problem("command: x", "defaults: {deliver: opps}")


def test_workdays_become_the_calendar_itself(folder):
    days = folder.job("command: x\nworkdays: Factory", SETTINGS).workdays
    off = [day for day in range(2, 8) if days.day_off(date(2027, 1, day))]
    assert off == [3, 5, 6]  # Sunday, the listed day, and Epiphany in Bavaria.
    assert folder.job("command: x\nworkdays: no").workdays.country == "NO"
    assert folder.job("command: x\nworkdays: us-ca").workdays.subdivision == "CA"


@pytest.mark.parametrize("epoch", ["1288834974657", "2010-11-04T01:42:54.657Z"])
def test_an_epoch_marks_a_snowflake_id(folder, epoch):
    source = f"{{connection: SHOP, table: t, by: id, epoch: '{epoch}'}}"
    job = folder.job(f"window: 1h\nhandler: json.dumps\nsource: {source}", SETTINGS)
    assert (job.source.connection, job.source.epoch_ms) == ("shop", 1288834974657)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("schedule: 0 24 * * *", ":2: schedule = '0 24 * * *' is invalid. Hour"),
        ("schedule: 0 0 31 2 *", ":2: schedule = '0 0 31 2 *' is invalid."),
        ("schedule:", ":2: schedule: It is empty."),
        ("shedule: x", ":2: shedule: No such key. Did you mean 'schedule'?"),
        ("cron: x", "Did you mean 'schedule'?"),
        ("channels: [ops]", ":2: channels: No such key."),
        ("timezone: Asia/Shanghia", "Did you mean 'Asia/Shanghai'?"),
        ("timeout: 30", ":2: timeout = '30' is invalid. It has no unit."),
        ("timeout: 0s", "longer than zero"),
        ("timeout: 1m\ntimeoutMin: 1", ":3: timeoutMin: It repeats `timeout`."),
        ("timeoutMin: nan", "It takes a number."),
        ("concurrency: 0", "concurrency = '0' is invalid. It must be at least 1."),
        ("concurrency: 1001", "at most 1,000."),
        ("retries: many", "It takes a whole number."),
        ("max_errors: -1", "It must be at least 1."),
        ("paused: maybe", "It takes true or false."),
        ("notify: failures", "Did you mean 'failure'?"),
        ("window: 1h\noverlap: queue", ":3: overlap: It applies only to a job with `schedule`."),
        ("schedule: every 1h\noffset: 1m", ":3: offset: It applies only to a job with `window`."),
        ("topic: t\nafter: other", "`schedule` or `window`"),
        ("window: 1h\ntopic: t", ":3: topic: A job has one trigger."),
        ("prompt: hello", "A job has one action."),
        ("window: 1h\ncatchup: 30m", "It must be longer than 1h."),
        ("start: 2027-02-01\nend: 2027-01-01", ":3: end = '2027-01-01' is invalid."),
        ("start: 01/02/2027", "ambiguous"),
        ("name: a/b", "name = 'a/b' is invalid."),
        ("deliver: [opps]", ":2: deliver: There is no channel named 'opps'. Did you mean 'ops'?"),
        ("deliver: [{type: chatnod}]", ":2: deliver: List names of channels"),
        ("workdays: factry", "Did you mean 'factory'?"),
        ("workdays: XX", "Unknown country"),
        ("description: [a]", "It takes text."),
        ("env: {A=B: c}", ":2: env.A...: "),
        ("stages: []", "It is empty."),
        (f"input: {'x' * 33_000}", "the limit is 32 KB"),
        ("input: 1e999", "finite numbers"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_key_is_named_with_its_line_and_a_fix(folder, keys, expected):
    assert expected in folder.problem(f"command: x\n{keys}", SETTINGS)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("schedule: every 1h", "report.yaml:1: The job has no action."),
        ("command: []", "It is empty."),
        ("command: ['', a]", "It is empty."),
        ("command: [echo, {dt}]", "quote a word that starts with '{'"),
        ('command: "a\\0b"', "NUL"),
        ("handler: orders", "Write module.function"),
        ("sql: select 1", "It has no database."),
        ("sql: select 1\nconnection: shopp", "Did you mean 'shop'?"),
        ("sql: /*use depot*/ select 1", "no connection named 'depot'"),
        ("lambda: f\ncwd: /tmp", "It applies only to `command`"),
        ("http:\n  url: a.test", ":2: http.url: It must start with https://"),
        ("http:\n  url: http://a.test\n  heders: {}", ":3: http.heders: No such key. Did you"),
        ("http: {method: GET}", "http.url: It is missing."),
    ],
)
def test_an_action_that_cannot_run_is_refused(folder, text, expected):
    assert expected in folder.problem(text, SETTINGS)


@pytest.mark.parametrize(
    "text",
    [
        "http: {url: 'https://a.test', headers: {Authorization: Bearer hunter2}}",
        "http: {url: 'https://a.test', headers: {x-api-key: hunter2}}",
        "http: {url: 'https://a.test', headers: {Cookie: a=hunter2}}",
        "http: https://me:hunter2@a.test",
        "sql: select 1\nconnection: postgresql://me:hunter2@db/shop",
    ],
)
def test_a_credential_in_a_job_is_refused_and_not_shown(folder, text):
    problem = folder.problem(text)
    assert "env:" in problem
    assert "hunter2" not in problem


def test_references_are_stored_as_references(folder, monkeypatch):
    monkeypatch.setenv("HOOK", "https://a.test/hunter2")
    job = folder.job("http: {url: env:HOOK, headers: {X-Token: ssm:/a/b, Idempotency-Key: k}}")
    assert [str(secret) for secret in job.secrets] == ["env:HOOK", "ssm:/a/b"]
    assert "hunter2" not in job.model_dump_json()


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text(max_size=5),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=5,
)
triggers = st.sampled_from(
    [{}, {"schedule": "@daily", "missed": "all"}, {"window": "1mo", "offset": 0}, {"topic": "T"}]
)
actions = st.sampled_from(
    [
        {"lambda": "f"},
        {"prompt": "你好", "env": {"A": "env:B"}},
        {"command": ["a", ""]},
        {"http": {"url": "env:U", "method": "put", "body": False}},
    ]
)
policies = st.fixed_dictionaries(
    {},
    optional={
        "input": json_values,
        "event": json_values,
        "max_errors": st.sampled_from(["off", 0, 1, 100]),
        "notify": st.sampled_from(["always", "failure", "never"]),
        "on_crash": st.sampled_from(["retry", "fail"]),
        "timeout": st.sampled_from(["10m", "45m", "90 minutes", "1d"]),
        "retries": st.integers(0, 5),
        "timezone": st.sampled_from(["utc", "america/new_york"]),
        "start": st.sampled_from(["2027-3-14 02:30", "1901-01-01", "2027-01-01T00:00:00.5+05:45"]),
        "quiet": st.just("22:00-6:00"),
        "workdays": st.sampled_from([{"weekend": []}, {"holidays": ["2027-1-5"]}]),
        "deliver": st.sampled_from([[], "OPS", [{"type": "file"}, {"type": "chatnode"}]]),
    },
)


@given(triggers, actions, policies)
def test_a_stored_job_reads_back_the_same(trigger, action, policy):
    settings = Settings(alerts="ops", channels={"ops": {"type": "slack", "url": "env:A"}})
    job = parse_job({"name": "日报", **trigger, **action, **policy}, settings)
    stored = job.model_dump_json(exclude_defaults=True)
    again = Job.model_validate_json(stored)
    assert again == job
    assert (again.starts, again.to_file, again.action) == (job.starts, job.to_file, job.action)
    assert again.model_dump_json(exclude_defaults=True) == stored


@given(st.sampled_from(sorted(WRITTEN_KEYS.values())), json_values)
def test_any_value_at_any_key_gives_a_job_or_a_message_that_names_a_key(key, value):
    try:
        job = parse_job({"name": "a", "window": "1h", "command": "x", key: value}, Settings())
    except Invalid as error:
        assert all(problem.key or "no action" in problem.message for problem in error.problems)
    else:
        assert Job.model_validate_json(job.model_dump_json(exclude_defaults=True)) == job


def test_the_schema_and_the_manual_describe_every_key():
    properties = json.loads(json.dumps(Job.model_json_schema()))["properties"]
    assert set(properties) == set(WRITTEN_KEYS.values())
    assert all(field["description"] for field in properties.values())
    manual = (Path(__file__).parents[2] / "docs" / "jobs.md").read_text()
    assert set(properties) <= set(re.findall(r"`(\w+)[`:]", manual))


@pytest.mark.parametrize("name", ["日报", "a.b-c_d", "2024", "रिपोर्ट", "x" * 100])
def test_names_may_be_in_any_script(name):
    assert check_name("job", f" {name} ") == name


@pytest.mark.parametrize("name", ["", "a b", "a#b", "a/b", "..", "-x", "a\nb", "x" * 101])
def test_a_name_that_could_break_a_key_a_path_or_a_command_is_refused(name):
    with pytest.raises(Invalid, match="topic's name"):
        check_name("topic", name)


def test_a_profile_is_one_of_dsh_until_the_settings_define_their_own(folder):
    assert folder.job("prompt: hi\nprofile: ops").profile == "ops"
    own = "profiles: {hosted: {command: [ask, '{prompt}']}}"
    assert "[dsh, --profile, ops, --" in folder.problem("prompt: hi\nprofile: ops", own)
