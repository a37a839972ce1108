"""What the functions ask of AWS, counted in the benchmarks' model: wakes, units and turns."""

import pytest

from antline.aws import slicer
from antline.operations import backfills, proof
from benchmarks.aws_cost import backfill, jobs, per_task
from benchmarks.aws_model import cloud as model
from benchmarks.aws_model.cloud import MINUTE, SECOND, START, Cloud


def lateness(cloud, period):
    return [(started - START) % period for _, started, _ in cloud.ran.values()]


@pytest.mark.parametrize(
    ("schedule", "tasks"), [("every 10s", 60), ("* * * * *", 10), ("*/5 * * * *", 2)]
)
def test_a_slot_costs_one_wake_and_seven_write_units(schedule, tasks):
    each = per_task(jobs(1, f"schedule: '{schedule}'"), 10 * MINUTE, tasks)
    assert each["wakes"] == 1
    assert each["write units"] + each["index units"] == pytest.approx(7)


@pytest.mark.parametrize("seconds", [0.5, 3, 6, 9, 12, 25])
@pytest.mark.parametrize("period", [5, 10, 30])
def test_a_head_that_lingers_in_its_line_makes_no_slot_late(period, seconds):
    with Cloud(jobs(1, f"schedule: every {period}s, input: {seconds}, concurrency: 9")) as cloud:
        cloud.run(MINUTE)  # Until there are enough warm workers.
        cloud.ran.clear()
        cloud.run(3 * MINUTE)
    assert len(cloud.ran) >= 180 // period - 1
    assert max(lateness(cloud, period * SECOND)) < 2 * SECOND


@pytest.mark.parametrize("concurrency", [1, 2])
@pytest.mark.parametrize("seconds", [30, 170, 200, 250, 290])
def test_a_slot_that_a_lease_hid_from_the_slicer_starts_on_time(seconds, concurrency):
    keys = f"schedule: '*/5 * * * *', input: {seconds}, timeout: 5m, concurrency: {concurrency}"
    with Cloud(jobs(1, keys)) as cloud:
        cloud.run(20 * MINUTE)
    assert len(cloud.ran) >= 3
    assert max(lateness(cloud, 5 * MINUTE)) < 2 * SECOND


def test_a_slot_whose_wake_is_lost_runs_before_it_counts_as_missed(monkeypatch):
    with Cloud(jobs(1, "schedule: '0 0 * * *', missed: none")) as cloud:
        with monkeypatch.context() as patch:
            patch.setattr(cloud, "_offer", lambda body: None)
            cloud.run_until(START + 2 * SECOND)
        assert not cloud.ran
        cloud.run(2 * MINUTE)
    assert len(cloud.ran) == 1


def test_a_backfill_writes_only_its_head_and_its_task_for_each_window():
    assert backfill("2026-01-06", 120, 0.2)["write units"] < 4.2


def test_a_backfill_is_covered_as_far_as_it_has_come_at_every_moment():
    def is_covered(end):
        return cloud.do(lambda: proof.verify(cloud.scope, "job-0", "2026-01-01", end))["complete"]

    with Cloud(jobs(1, "window: 1h, input: 10")) as cloud:
        cloud.run(SECOND)
        cloud.do(lambda: backfills.start(cloud.scope, "job-0", "2026-01-01", "2026-01-01 05:00"))
        cloud.run(35 * SECOND)
        assert [is_covered(f"2026-01-01 0{hour}:00") for hour in (3, 4)] == [True, False]
        cloud.run(MINUTE)
        assert is_covered("2026-01-01 05:00")
        assert cloud.do(lambda: cloud.scope.look("job-0")).head.strokes == []


def test_a_backlog_that_fills_every_worker_gives_live_work_a_turn(monkeypatch):
    monkeypatch.setattr(model, "MAX_WORKERS", 5)
    busy = jobs(1, "window: 1m, start: 2020-01-01, concurrency: 5, input: 5")
    live = "{name: live, schedule: '*/5 * * * *', handler: modelled.work}"
    with Cloud(f"{busy}\n---\n{live}") as cloud:
        cloud.run(7 * MINUTE)
    [started] = [started for job, started, _ in cloud.ran.values() if job == "live"]
    assert (started - START) % (5 * MINUTE) < 70 * SECOND


def test_a_worker_with_several_processes_records_their_tasks_together():
    with Cloud(jobs(1, "window: 1m, start: 2020-01-01, concurrency: 8, input: 1"), 8) as cloud:
        cloud.run(30 * SECOND)
    assert len(cloud.ran) > 8 * 25
    assert cloud.meter["calls"] < len(cloud.ran)


def test_many_jobs_load_over_several_ticks_and_none_meets_another(monkeypatch):
    monkeypatch.setattr(slicer, "JOBS_AT_ONCE", 40)
    with Cloud(jobs(100, "schedule: '0 0 * * *'")) as cloud:
        cloud.run(3.5 * MINUTE)
        assert cloud.do(lambda: len([*cloud.scope.heads()])) == 100
    assert [answer["loading"] for _, answer in cloud.ticks] == [True, True, False, False]
    assert cloud.meter["conflicts"] == 0
