"""Create the topics, start a new group at their ends, and send a file to them, with kafka-python."""

import asyncio
import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from kafka import IsolationLevel, KafkaAdminClient, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.admin import ConfigResource, OffsetSpec
from kafka.errors import KafkaError, MessageSizeTooLargeError, NoError, TopicAlreadyExistsError

from monitor.formats.tables import Row
from monitor.records import parse_record
from monitor.schema.errors import MonitorError, RecordError
from monitor.schema.records import MAX_BYTES
from streams.runtime.brokers import client_options, diagnose, raise_if_misconfigured
from streams.runtime.client_patches import REQUEST_OVERHEAD
from streams.runtime.logs import describe_exception, log
from streams.runtime.oauth import TokenError
from streams.settings import Settings
from streams.settings.kafka import LARGEST_MESSAGE

FLUSH_BYTES = 4 << 20  # kafka-python's buffer has no bound of its own
_ENVELOPE = 8 << 10  # a key, and Kafka's own headers


class Topic(NamedTuple):
    name: str
    partitions: int
    created: bool
    cramped: bool  # an input that would refuse the largest record


def _options(settings: Settings, wait: float) -> dict[str, Any]:
    return {**client_options(settings, blocking=True), "bootstrap_timeout_ms": int(wait * 1000)}


@contextmanager
def _explained(settings: Settings) -> Iterator[None]:
    try:
        yield
    except (KafkaError, TokenError) as error:
        cause = asyncio.run(diagnose(client_options(settings))) or error
        raise MonitorError(
            f"Kafka at {settings.brokers} ({settings.kafka.security_protocol}): {describe_exception(cause)}"
        ) from None


def create_topics(
    settings: Settings, partitions: int = 6, replication: int | None = None, wait: float = 10
) -> list[Topic]:
    """Topics that exist are left as they are. By default there are up to three replicas."""
    names = list(dict.fromkeys([*settings.kafka.topics.inputs, *settings.output_topics]))
    with _explained(settings), closing(KafkaAdminClient(**_options(settings, wait))) as admin:
        replicas = replication or min(3, len(admin.describe_cluster()["brokers"]))
        configs = {
            "max.message.bytes": str(LARGEST_MESSAGE),
            "min.insync.replicas": "2" if replicas > 2 else "1",
        }
        layout = {"num_partitions": partitions, "replication_factor": replicas, "configs": configs}
        created = set(names) - set(admin.list_topics())
        for name in sorted(created):
            try:
                admin.create_topics({name: layout})
            except TopicAlreadyExistsError:
                created.remove(name)
        admin.wait_for_topics(names)
        counts = {topic["name"]: len(topic["partitions"]) for topic in admin.describe_topics(names)}
        older = set(settings.kafka.topics.inputs) - created
        cramped = {name for name in older if _largest_message(admin, name) < MAX_BYTES + _ENVELOPE}
    return [Topic(name, counts[name], name in created, name in cramped) for name in names]


def _largest_message(admin: KafkaAdminClient, topic: str) -> int:
    key = "max.message.bytes"
    found = admin.describe_configs([ConfigResource("TOPIC", topic, {key: None})], config_filter="all")
    setting = found["topic"][topic].get(key)  # absent without the right to read it
    return int(setting["value"]) if setting else LARGEST_MESSAGE


def start_at_latest(settings: Settings, topics: list[str]) -> bool:
    """Commit the end of every partition for a group that has no offsets. Return False to be tried again.

    One commit covers all partitions, so any that later has no offset is new, and is read from its start.
    """
    group = settings.kafka.group
    try:
        with closing(KafkaAdminClient(**_options(settings, 10))) as admin:
            if admin.list_group_offsets(group)[group]:
                return True
            wanted = {
                TopicPartition(topic["name"], partition["partition_index"]): OffsetSpec.LATEST
                for topic in admin.describe_topics(topics)
                for partition in topic["partitions"]
            }
            ends = admin.list_partition_offsets(wanted, IsolationLevel.READ_COMMITTED)
            offsets = {tp: OffsetAndMetadata(end.offset) for tp, end in ends.items()}
            for outcome in admin.alter_group_offsets(group, offsets).values():
                if outcome is not NoError:  # such as when another worker has just joined
                    raise outcome()
    except (KafkaError, TokenError) as error:
        raise_if_misconfigured(error, settings.kafka)
        log.warning("waiting_for_kafka", error=describe_exception(error))
        return False
    log.info("group_starts_at_latest", group=group)
    return True


def replay(
    settings: Settings, rows: Iterable[Row], rate: float | None = None, wait: float = 10
) -> Counter[str]:
    """Send every row, broken ones too, and count by topic those that the brokers acknowledged."""
    sent: Counter[str] = Counter()
    refused: list[tuple[int, str, Exception]] = []
    with _explained(settings):
        producer = KafkaProducer(
            **_options(settings, wait),
            max_request_size=settings.kafka.max_request_size - REQUEST_OVERHEAD,
            max_block_ms=int(wait * 1000),
            metrics_enabled=False,
        )
        due, unflushed = time.monotonic(), 0
        try:
            for row in rows:
                topic, key, value = _message(row, settings)
                if rate:
                    time.sleep(max(0.0, due - time.monotonic()))
                    due = max(due + 1 / rate, time.monotonic() - 1)
                try:
                    written = producer.send(topic, value, key)
                except MessageSizeTooLargeError as too_large:
                    refused.append((row.line, topic, too_large))
                    continue
                written.add_callback(lambda _, topic=topic: sent.update([topic]))
                written.add_errback(lambda error, at=(row.line, topic): refused.append((*at, error)))
                if (unflushed := unflushed + len(value) + 256) > FLUSH_BYTES:
                    producer.flush()
                    unflushed = 0
        finally:
            producer.close()  # it flushes, so rows before an unreadable one are not lost
    if refused:
        line, topic, error = min(refused, key=lambda each: each[0])
        raise MonitorError(
            f"{sent.total()} records were sent and {len(refused)} refused; the first is line {line}, "
            f"for {topic}: {error}"
        )
    return sent


def _message(row: Row, settings: Settings) -> tuple[str, bytes | None, bytes]:
    """Headlines go to their own topic, and a conversation keeps to one partition."""
    topics = settings.kafka.topics
    data: Any = row.data
    value = data if isinstance(data, bytes) else json.dumps(data, ensure_ascii=False).encode()
    try:
        record = parse_record(value, settings.fields)
    except RecordError:
        return topics.exchanges, None, value
    key = record.conversation_id.encode() if record.conversation_id else None
    return topics.exchanges if record.turns else topics.headlines, key, value
