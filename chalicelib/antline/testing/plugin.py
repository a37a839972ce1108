"""The pytest plugin that gives the `scheduler` fixture."""

import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from antline.testing.scheduler import Scheduler


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("antline_jobs", "the jobs folder, by default chalicelib/jobs")
    parser.getgroup("antline").addoption(
        "--antline-store",
        choices=("sqlite", "moto"),
        default="sqlite",
        help="the back end under the scheduler fixture",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "antline(jobs, isolated, agents): options of the scheduler fixture"
    )
    if (folder := _folder(config)).is_dir():
        sys.path.append(str(folder))  # So that a test can import a handler, to patch it.


@pytest.fixture
def scheduler(request: pytest.FixtureRequest) -> Iterator["Scheduler"]:
    """The real engine with the project's job files, a fake clock and captured chat."""
    from antline.testing.mock_aws import mock_store
    from antline.testing.scheduler import Scheduler

    marker = request.node.get_closest_marker("antline")
    options = {"jobs": _folder(request.config), **(marker.kwargs if marker else {})}
    on_moto = request.config.getoption("antline_store") == "moto"
    with (
        mock_store() if on_moto else nullcontext(":memory:") as store,
        Scheduler(store=store, **options) as scheduler,
    ):
        yield scheduler


def _folder(config: pytest.Config) -> Path:
    if named := config.getini("antline_jobs") or os.environ.get("ANTLINE_JOBS"):
        return config.rootpath / str(named)
    # With no configuration file, `pytest tests` takes tests/ for the root.
    places = (config.rootpath, config.invocation_params.dir, *config.rootpath.parents)
    folders = [place / "chalicelib/jobs" for place in places]
    return next(filter(Path.is_dir, folders), folders[0])
