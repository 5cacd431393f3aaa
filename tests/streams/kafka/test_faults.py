"""The short form of `make chaos`."""

import pytest

from tests.kafka_broker.drill import Drill
from tests.kafka_broker.faults import FAULTS, under_way


@pytest.fixture
def drill(broker, tiny_profile, tmp_path):
    with Drill(broker, tmp_path, tiny_profile, 600, kafka__session_timeout=6, kafka__in_flight=64) as made:
        yield made.open()


@pytest.mark.parametrize("fault", FAULTS)
def test_nothing_is_lost(drill, fault):
    result = drill.result(FAULTS[fault](drill))
    assert (result.lost, result.mismatched) == (0, 0)


def test_a_hung_model_stops_the_worker(drill):
    drill.worker_settings["kafka__stall_timeout"] = 4
    [worker] = under_way(drill)
    drill.strike("slow 600")
    drill.load(10)
    assert worker.process.wait(60) == 70
    assert "stall_timeout" in worker.log
    assert drill.uncommitted() > 0
