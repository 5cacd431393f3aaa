import time

from tests.kafka_broker.faults import members
from tests.support import wait_for


def contact(worker):
    return worker.metric("sae_monitor_kafka_last_contact_timestamp_seconds")


def heard_again(workers):
    now = time.time()
    wait_for(lambda: all(contact(each) > now for each in workers) or time.sleep(0.5), 120)


def test_idle_workers_show_when_kafka_last_answered_even_with_no_partition(trial):
    trial.partitions = 1
    trial.create()
    workers = [trial.worker(kafka__topics__headlines=trial.topics.exchanges) for _ in range(2)]
    for worker in workers:
        worker.ready()
    wait_for(
        lambda: (members(trial) == 2 and any('"partitions": []' in w.log for w in workers)) or time.sleep(0.5)
    )
    heard_again(workers)
    trial.broker.stop(kill=True)
    try:
        time.sleep(1)
        lost = time.time()
        time.sleep(8)
        assert all(0 < contact(each) < lost for each in workers)
    finally:
        trial.broker.start()
    heard_again(workers)
