"""Windows, retries, coverage, and the repair of the past."""

import tempfile
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from antline.errors import Invalid, Refused
from antline.operations import backfills, controls, repairs
from support.projects import Project, Puppet


def job(more="", window="1h", start="2027-02-28 18:00"):
    return f"{{name: job, window: {window}, start: {start}, offset: 0s, handler: h.ok, {more}}}"


def gaps(scheduler, *span):
    return [
        (g["start"][11:16], g["end"][11:16], g["status"])
        for g in scheduler.verify("job", *span).gaps
    ]


def test_after_a_night_down_every_window_runs_in_order(project):
    scheduler = project.start(job(window="1m", start="2027-02-28 22:00"), at="2027-03-01 06:00:30")
    scheduler.advance()
    starts = project.times(key="start")
    assert len(set(starts)) == 480 and starts == sorted(starts)
    assert scheduler.job("job").watermark == "2027-03-01T06:00:00Z"


def test_a_window_is_due_its_offset_after_its_end_and_the_last_is_cut(local):
    scheduler = local.start("{name: job, window: 1h, end: 2027-03-01 01:30, handler: h.ok}")
    scheduler.advance("1h14s")
    assert local.calls() == []
    scheduler.advance("1d")
    assert local.times(key="end") == ["03-01 01:00", "03-01 01:30"]
    assert scheduler.job("job").state == "ended"


def test_retries_back_off_and_keep_the_id(project):
    project.fail("2027-02-28T20:00:00Z")
    scheduler = project.start(job("retries: 3"))
    for wait, attempts in [("9s", 1), ("2s", 2), ("18s", 2), ("4s", 3), ("1m", 4), ("10m", 4)]:
        scheduler.advance(wait)
        calls = [call for call in project.calls() if call["start"].endswith("20:00:00Z")]
        assert [call["attempt"] for call in calls] == [*range(1, attempts + 1)]
    [task] = scheduler.tasks("job", "failed")
    assert {call["id"] for call in calls} == {task.id}
    assert gaps(scheduler) == [("20:00", "21:00", "failed")]
    assert scheduler.job("job").watermark == "2027-02-28T20:00:00Z"

    project.mend()
    assert repairs.retry(scheduler.scope, "job", failed=True) == [task.id]
    scheduler.advance()
    assert (gaps(scheduler), scheduler.tasks("job", "failed")) == ([], [])
    assert scheduler.job("job").watermark == "2027-03-01T00:00:00Z"


def test_max_errors_pauses_the_job_with_one_alert(project):
    project.fail()
    scheduler = project.start(job("max_errors: 3"))
    scheduler.advance("1h")
    assert (len(project.calls()), scheduler.job("job").state) == (3, "paused")
    assert [sent.text.split("\n")[0] for sent in scheduler.sent] == ["[paused] job"]
    project.mend()
    controls.resume(scheduler.scope, "job")
    scheduler.advance()
    assert scheduler.verify("job").complete


def test_catchup_uses_long_windows_only_while_far_behind(local):
    scheduler = local.start(job("catchup: 1d", start="2027-02-26"), at="2027-03-01 02:00")
    scheduler.advance()
    ends = ["02-27 00:00", "02-28 00:00", "03-01 00:00", "03-01 01:00", "03-01 02:00"]
    assert local.times(key="end") == ends


def test_windows_wait_out_a_weekend(local):
    scheduler = local.start(job("workdays: US", "1d", "2027-03-04"), at="2027-03-05")
    scheduler.advance("4d")
    assert [task.started_at[8:10] for task in scheduler.tasks("job")] == [
        "09",
        "08",
        "08",
        "08",
        "05",
    ]


def test_a_backfill_before_the_start_runs_only_its_days_and_sends_one_summary(project):
    scheduler = project.start(job("deliver: ops", "1d", "2027-06-01"), at="2027-06-01 12:00")
    assert scheduler.backfill("job", "2027-01-01", "2027-01-08", dry_run=True).tasks == 7
    scheduler.advance()
    assert project.calls() == []
    scheduler.backfill("job", "2027-01-01", "2027-01-08")
    scheduler.advance()
    assert project.times(key="start") == [f"01-0{day} 00:00" for day in range(1, 8)]
    assert scheduler.job("job").watermark == "2027-06-01T00:00:00Z"
    assert scheduler.verify("job", "2027-01-01", "2027-01-08").complete
    assert not scheduler.verify("job", "2027-01-01", "2027-01-09").complete
    [summary] = scheduler.sent
    assert summary.text.endswith("is over: 7 completed.")


def test_a_backfill_resumes_after_a_kill_with_one_task_for_each_window(local):
    scheduler = local.start(job("", "1d", "2027-03-01"))
    scheduler.backfill("job", "2026-01-01", "2027-01-01")
    puppet, done = Puppet(scheduler), 0
    while done < 140:
        [batch] = puppet.claim()
        done += len(batch.calls)
        if done < 140:
            puppet.report(batch, "completed")
    local.start(at="2027-03-01 00:05").advance()
    tasks = scheduler.tasks("job")
    assert len({task.start for task in tasks}) == len(tasks) == 365
    assert scheduler.verify("job", "2026-01-01", "2027-01-01").complete


def test_a_backfill_keeps_to_its_cap_and_can_be_cancelled(project):
    scheduler = project.start(job("concurrency: 4", start="2027-03-01"))
    id = scheduler.backfill("job", "2027-01-01", "2027-02-01", concurrency=2).id
    puppet = Puppet(scheduler)
    batches = puppet.claim(free=8)
    assert len(batches) == 2
    backfills.cancel(scheduler.scope, "job", id)
    for batch in batches:
        assert puppet.report(batch).cancelled
        puppet.report(batch, "cancelled")
    scheduler.advance()
    assert [task.status for task in scheduler.tasks("job")] == ["cancelled"] * 2
    assert scheduler.job("job").backfills == []


def test_a_backfill_of_the_missing_fills_the_gaps_and_keeps_the_history(project):
    project.fail("2027-02-28T19:00:00Z", "2027-02-28T20:00:00Z", "2027-02-28T22:00:00Z")
    scheduler = project.start(job("retries: 0"))
    scheduler.advance()
    assert gaps(scheduler) == [("19:00", "21:00", "failed"), ("22:00", "23:00", "failed")]
    project.mend()
    scheduler.backfill("job", "2027-02-28 18:00", "2027-03-05", missing=True)
    scheduler.advance()
    assert (gaps(scheduler), len(scheduler.tasks("job"))) == ([], 9)
    assert scheduler.why("job", "2027-02-28 19:30").status == "completed"
    assert repairs.retry(scheduler.scope, "job", failed=True) == []


def test_a_backfill_of_absurd_size_or_of_nothing_is_refused(local):
    scheduler = local.start(job(window="1s", start="2027-03-01"))
    with pytest.raises(Invalid, match="the limit is 5,000,000"):
        scheduler.backfill("job", "1970-01-01", "2027-01-01")
    with pytest.raises(Invalid, match="is empty"):
        scheduler.backfill("job", "2027-01-02", "2027-01-01")
    with pytest.raises(Refused, match="Give a past range"):
        scheduler.backfill("job", "2028-01-01", "2028-01-02")


def test_waiving_a_gap_moves_the_watermark_and_stops_its_retries(project):
    project.fail("2027-02-28T20:00:00Z")
    scheduler = project.start(job())
    scheduler.advance()
    controls.waive(scheduler.scope, "job", "2027-02-28", "2027-03-01", "no data")
    scheduler.advance("10m")
    verdict = scheduler.verify("job")
    assert (verdict.complete, verdict.watermark) == (True, "2027-03-01T00:00:00Z")
    assert [(w["start"][11:16], w["reason"]) for w in verdict.waived] == [
        ("20:00", "Waived by test: no data")
    ]
    assert len(project.calls()) == 6


def test_more_gaps_than_one_commit_holds_are_waived(project):
    project.fail(*(f"2027-02-28T{m // 60 + 20}:{m % 60:02}:00Z" for m in range(0, 210, 2)))
    scheduler = project.start(job("retries: 0", "1m", "2027-02-28 20:00"))
    scheduler.advance()
    assert len(gaps(scheduler)) == 105
    controls.waive(scheduler.scope, "job", "2027-02-28 20:00", "2027-03-01", "no data")
    scheduler.advance()
    assert scheduler.job("job").watermark == "2027-03-01T00:00:00Z"


def test_seeking_back_runs_again_and_seeking_forward_leaves_a_gap(project):
    scheduler = project.start(job())
    controls.seek(scheduler.scope, "job", "2027-02-28 20:30")
    scheduler.advance()
    assert gaps(scheduler) == [("18:00", "20:00", "skipped")]
    controls.seek(scheduler.scope, "job", "2027-02-28 18:00")
    scheduler.advance()
    assert gaps(scheduler) == []
    assert len({task.id for task in scheduler.tasks("job")}) == 10


def test_cancelling_a_waiting_task_leaves_a_gap(local):
    local.fail("2027-02-28T20:00:00Z")
    scheduler = local.start(job())
    scheduler.advance()
    assert len(repairs.cancel(scheduler.scope, "job")) == 1
    scheduler.advance("10m")
    assert gaps(scheduler) == [("20:00", "21:00", "cancelled")]


ZONES = ["Australia/Lord_Howe", "America/Santiago", "America/Havana", "Asia/Kathmandu", "UTC"]
LENGTHS = ["5h", "7h30m", "1d", "2d", "1w", "1mo", "36h"]
EDIT = st.tuples(
    st.sampled_from(LENGTHS), st.sampled_from(ZONES), st.booleans(), st.integers(1, 900)
)


@settings(max_examples=40)
@given(st.sampled_from(["03-01", "09-01", "10-20"]), st.lists(EDIT, min_size=1, max_size=5))
def test_windows_tile_time_under_any_edits(day, edits):
    with tempfile.TemporaryDirectory() as root, Project(Path(root), ":memory:") as project:
        scheduler = project.start(job("", "1d", f"2025-{day}T00:00Z"), at=f"2025-{day}")
        for window, zone, is_down, hours in edits:
            more = f"timezone: {zone}, catchup: 2mo"
            project.edit(scheduler, job(more, window, f"2025-{day}T00:00Z"))
            scheduler.clock.advance(hours * 7_200_000 * is_down)
            scheduler.advance(f"{hours}h")
        scheduler.advance("32d")
        spans = [(call["start"], call["end"]) for call in project.calls()]
        assert spans[0][0] == f"2025-{day}T00:00:00Z"
        assert all(start < end for start, end in spans)
        assert all(first[1] == second[0] for first, second in pairwise(spans))
        assert scheduler.verify("job").complete


STEP = st.tuples(
    st.sampled_from(["backfill", "missing", "waive", "retry", "seek", "wait"]),
    st.integers(0, 23),
    st.integers(1, 8),
    st.sets(st.integers(0, 23), max_size=10),
)


@settings(max_examples=60)
@given(st.lists(STEP, min_size=1, max_size=6))
def test_coverage_agrees_with_the_last_word_on_each_window(steps):
    def at(hour):
        return f"2027-02-28T{hour:02}:00:00Z" if hour < 24 else "2027-03-01T00:00:00Z"

    with tempfile.TemporaryDirectory() as root, Project(Path(root), ":memory:") as project:
        scheduler = project.start(job("retries: 0, max_errors: off", start="2027-02-28"))
        settled, seen, scope = {}, 0, scheduler.scope
        for verb, low, length, broken in [("wait", 0, 1, steps[0][3]), *steps]:
            high = min(24, low + length)
            project.fail("-", *map(at, broken))
            if verb in ("backfill", "missing"):
                scheduler.backfill("job", at(low), at(high), missing=verb == "missing")
            elif verb == "waive":
                controls.waive(scope, "job", at(low), at(high), "no data")
                settled |= dict.fromkeys(range(low, high), True)
            elif verb == "retry":
                repairs.retry(scope, "job", failed=True)
            elif verb == "seek":
                controls.seek(scope, "job", at(low))
            scheduler.advance()
            calls = project.calls()
            settled |= {(h := int(c["start"][11:13])): h not in broken for c in calls[seen:]}
            seen, verdict = len(calls), scheduler.verify("job")
            in_gap = [any(g["start"] <= at(h) < g["end"] for g in verdict.gaps) for h in range(24)]
            assert in_gap == [not settled[hour] for hour in range(24)]
            assert verdict.watermark == at([*in_gap, True].index(True))


@pytest.mark.parametrize("repair", ["backfill", "run", "waive"])
def test_a_failure_that_is_made_good_no_longer_counts_but_stays_in_the_history(project, repair):
    scheduler = project.start("{name: job, window: 1h, retries: 0, keep: 1d, handler: h.ok}")
    project.fail()
    scheduler.advance("3h1m")
    project.mend()
    hour = "2027-03-01 01:00", "2027-03-01 02:00"
    if repair == "backfill":
        scheduler.backfill("job", *hour)
    elif repair == "run":
        scheduler.run("job", time=hour[0])
    else:
        controls.waive(scheduler.scope, "job", *hour, "no data")
    scheduler.advance()
    assert (scheduler.job("job").failed, len(scheduler.tasks("job", "failed"))) == (2, 3)
    scheduler.set_time("2027-03-03")
    assert [task.start[11:16] for task in scheduler.tasks("job", "failed")] == ["02:00", "00:00"]


@pytest.mark.parametrize(("failed", "repaired"), [("30m", "1d"), ("1d", "6h")])
def test_failures_are_made_good_by_windows_of_another_length(project, failed, repaired):
    job = "{name: job, window: %s, retries: 0, max_errors: off, notify: never, handler: h.ok}"
    scheduler = project.start(job % failed)
    project.fail()
    scheduler.set_time("2027-03-02 00:01")
    scheduler.advance()
    project.mend()
    project.edit(scheduler, job % repaired)
    assert scheduler.job("job").failed > 0
    scheduler.backfill("job", "2027-03-01", "2027-03-02")
    scheduler.advance()
    assert scheduler.job("job").failed == 0
