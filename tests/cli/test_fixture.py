"""The `scheduler` fixture, in a user's own pytest run."""

import subprocess
import sys

import pytest

from support.folders import Folder

FILES = {
    "chalicelib/jobs/antline.yaml": "channels: {ops: {type: slack, url: 'env:UNSET'}}",
    "chalicelib/jobs/orders.py": """
        def load(start, end): raise ConnectionError
        def rollup(event, context): return {"count": len(load(context.start, context.end))}
        def report(event, context): return "3 orders"
        """,
    "chalicelib/jobs/orders.yaml": """
        {name: rollup, window: 1d, offset: 0s, handler: orders.rollup}
        ---
        {name: daily-report, schedule: 0 0 * * 1-5, after: rollup, handler: orders.report, deliver: ops}
        """,
    "tests/test_jobs.py": """
        import orders

        def test_report_follows_the_rollup(scheduler, monkeypatch):
            monkeypatch.setattr(orders, "load", lambda start, end: [1, 2, 3])
            scheduler.set_time("2027-03-01")
            scheduler.advance("6d")
            assert len(scheduler.tasks("daily-report")) == 5
            assert "orders" in scheduler.sent[-1].text
            assert scheduler.job("rollup").totals["count"] == 18
        """,
}


@pytest.mark.parametrize("store", ["sqlite", "moto"])
def test_a_project_tests_its_jobs(tmp_path, store):
    Folder(tmp_path).write(FILES)
    command = [sys.executable, "-m", "pytest", "-q", f"--antline-store={store}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_it_stands_in_for_the_agents_that_it_is_told_to(local):
    jobs = (f"{{name: {n}, schedule: '@daily', agent: {n}, handler: h.ok}}" for n in ("gpu", "far"))
    scheduler = local.start("\n---\n".join(jobs), at="2027-03-01 12:00", agents=["GPU"])
    scheduler.advance("2d")
    assert [call["job"] for call in local.calls()] == ["gpu", "gpu"]
    assert scheduler.run("far").status == "completed"
