import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_settings(tmp_path_factory):
    """No test sees the user's settings or touches their home."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("SAE_MONITOR_")]:
            patch.delenv(name)
        patch.setenv("SAE_MONITOR_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def tiny_profile(tmp_path_factory):
    from tests.tiny import build_profile

    return build_profile(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def tiny_monitor(tiny_profile):
    from monitor import Monitor, Options

    return Monitor.load(tiny_profile, Options(compile=False))  # tests put their faults into the plain path


@pytest.fixture(scope="session")
def real_monitor():
    from monitor import Monitor

    return Monitor.load()
