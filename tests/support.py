"""Small helpers for tests that start real programs."""

import os
import shutil
import socket
import time

import pytest


def require(*programs):
    """Skip without these programs, but never in CI, where a skip would hide a broken setup."""
    if missing := [name for name in programs if shutil.which(name) is None]:
        message = f"install {', '.join(missing)} to run this test (.ci/run names the packages)"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(message)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, timeout=60):
    """Poll until `condition` returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"not true within {timeout} s: {condition}"
        time.sleep(0.05)
    return result
