from tests.kafka_broker.fixtures import broker, trial  # noqa: F401
