"""Work that is not an empty task: slow, mixed, failing, large, chained, and each action."""

import sqlite3
import time
from contextlib import closing
from functools import partial

import psutil

from benchmarks.harness import compare, endpoint, lines, ran, run, running, scratch, wait_until
from benchmarks.throughput import span, windows

UP = ("-m", "antline", "up", "--until-idle", "--fail-on-error")
SETTINGS = """
connections: {db: "sqlite:///data.db"}
profiles: {headless: {command: [echo, "{prompt}"]}}
"""


def rate(count: int, handler: str, more: str = "", first: float = 0) -> float:
    """`first` is how long the first task ran before it wrote its line."""
    with scratch() as folder:
        (folder / "jobs/job.yaml").write_text(windows(count, more, f"task.{handler}"))
        run(folder, *UP)
        return count / (first + span(ran(folder, count)))


def chain(jobs: int, count: int) -> float:
    with scratch() as folder:
        for n in range(jobs):
            job = windows(count, f"after: j{n - 1}" if n else "", "task.slot")
            (folder / f"jobs/j{n}.yaml").write_text(job.replace("name: job,", ""))
        run(folder, *UP)
        return jobs * count / span(ran(folder, jobs * count))


def many_jobs(jobs: int) -> float:
    """Each job has a window length of its own, and catches up on a month in five tasks."""
    with scratch() as folder:
        documents = (
            f"{{name: j{n}, window: {61 + n}m, start: 2020-01-01, end: 2020-02-01, "
            f"catchup: 1w, handler: task.slot, timezone: {('UTC', 'Asia/Tokyo')[n % 2]}}}"
            for n in range(jobs)
        )
        (folder / "jobs/jobs.yaml").write_text("\n---\n".join(documents))
        run(folder, *UP)
        return jobs * 5 / span(ran(folder, jobs * 5))


def action(count: int, keys: str) -> float:
    """Timed around the whole command, so it includes its start-up."""
    with scratch() as folder:
        job = windows(count, handler="").replace("handler: ,", f"{keys},")
        (folder / "jobs/job.yaml").write_text(job)
        (folder / "jobs/antline.yaml").write_text(SETTINGS)
        with closing(sqlite3.connect(folder / "data.db")) as database:
            database.execute("create table t (at)")
        began = time.perf_counter()
        run(folder, *UP)
        took = time.perf_counter() - began
        run(folder, "-m", "antline", "verify", "job")
        return count / took


def waiting(memory: list[float]) -> float:
    """10,000 tasks of 100 ms, 200 at a time, should take 5 s."""
    with scratch() as folder:
        job = windows(10_000, "concurrency: 200, input: 0.1", "task.wait")
        (folder / "jobs/job.yaml").write_text(job)
        with running(folder, "-m", "antline", "up", "--port", "0") as up:
            wait_until(lambda: lines(folder) >= 10_000)
            family = [psutil.Process(up.pid), *psutil.Process(up.pid).children(recursive=True)]
            sizes = (process.memory_full_info() for process in family)
            memory.append(sum(getattr(size, "pss", size.uss) for size in sizes) / 1e6)
        return (span(ran(folder, 10_000)) + 0.1) / 5


def main() -> None:
    eight = "concurrency: 8"
    shapes = {
        "5 ms, 8 at once (ideal 1,600)": partial(rate, 5_000, "wait", f"{eight}, input: 0.005"),
        "500 ms, 8 at once (ideal 16)": partial(rate, 80, "wait", f"{eight}, input: 0.5", 0.5),
        "1% of 200 ms, 8 at once (ideal 4,000)": partial(rate, 15_000, "mixed", eight),
        "10% fail once": partial(rate, 20_000, "flaky", "retry_delay: 0s"),
        "results of 50 KB": partial(rate, 5_000, "large"),
        "20 lines printed": partial(rate, 20_000, "chatty"),
        "a chain of 10 jobs": partial(chain, 10, 3_000),
        "2,000 jobs, all different": partial(many_jobs, 2_000),
        "command": partial(action, 2_000, "command: ['true']"),
        "prompt, with its files": partial(action, 1_000, "prompt: hello"),
        "http": partial(action, 2_000, f"http: '{endpoint()}'"),
        "sql": partial(action, 2_000, "connection: db, sql: \"insert into t values ('{dt}')\""),
    }
    compare("Other work", "tasks a second", {f"antline: {k}": v for k, v in shapes.items()})
    memory: list[float] = []
    compare("200 handlers that wait", "times the ideal", {"antline": partial(waiting, memory)})
    print(f"  in {max(memory):,.0f} MB, with shared pages counted once")


if __name__ == "__main__":
    main()
