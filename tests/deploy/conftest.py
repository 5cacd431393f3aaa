import os

import pytest

from tests.deploy.files import ROOT
from tests.kafka_broker.fixtures import broker, trial  # noqa: F401


@pytest.fixture(scope="module", autouse=True)
def local_tools():
    """docker-compose and kustomize may be installed under .cache/tools."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{ROOT / '.cache/tools/bin'}")
        yield
