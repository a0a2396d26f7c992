"""Skipping tests whose required program or external data is missing."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def report_missing(requirement):
    """Skip the test, or fail it if SITESIFT_REQUIRE_ALL is set, as in CI."""
    (pytest.fail if os.environ.get("SITESIFT_REQUIRE_ALL") else pytest.skip)(f"needs {requirement}")


def require_program(name):
    return shutil.which(name) or report_missing(f"{name} on PATH")


def require_data(name):
    """Return the path of `name` in the external data directory, or skip the test."""
    path = Path(os.environ.get("SITESIFT_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"needs the external data {name}; set SITESIFT_DATA")
    return path
