"""Writes events to their topics, and returns only once the brokers have them."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import Any, Self, get_args

from aiokafka import AIOKafkaProducer, errors
from aiokafka.partitioner import DefaultPartitioner
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from monitor.schema.errors import MonitorError
from streams.pipeline.events import Event
from streams.runtime.brokers import client_options, diagnose
from streams.runtime.client_patches import REQUEST_OVERHEAD, InvalidRecordError, limit_requests, pace_retries
from streams.runtime.logs import describe_exception, log
from streams.runtime.metrics import Metrics
from streams.settings import Settings
from streams.sinks.refusals import Message, Outcome, dead_letter, shrink

LONGEST_PAUSE = 2.0
COMPLAIN_EVERY = 10.0
BATCH_BYTES = 128 << 10
# Trying again cannot help with these. Any other error may pass, so it is waited out.
_TOO_LARGE = errors.MessageSizeTooLargeError, errors.RecordListTooLargeError
_INVALID = InvalidRecordError, errors.InvalidTimestampError, errors.UnsupportedForMessageFormatError
_DENIED = errors.TopicAuthorizationFailedError, errors.InvalidTopicError

Write = tuple[Message, Message]  # an event as it was first sent, and what is sent for it now


def _pauses() -> Iterator[float]:
    yield from (0.1, 0.25, 0.5, 1.0)
    while True:
        yield LONGEST_PAUSE


class Publisher:
    """Use it as `async with`. It connects on first use, and waits for a broker that is away.

    `stop_if_denied` is for a caller that can make its events again: a topic that it may not write to
    then raises MonitorError, and the events do not become dead letters.
    """

    def __init__(
        self, settings: Settings, metrics: Metrics | None = None, *, stop_if_denied: bool = False
    ) -> None:
        self._options = client_options(settings)
        self._topics, self._in_use = settings.kafka.topics.by_kind, settings.output_topics
        self._largest = settings.kafka.max_request_size
        self._metrics, self._stop_if_denied = metrics or Metrics(), stop_if_denied
        self._producer: Any = None
        self._connecting = asyncio.Lock()
        self._turns = defaultdict[tuple[str, int], asyncio.Lock](asyncio.Lock)
        self._complained: dict[str, float] = {}
        for labels in product(self._topics, get_args(Outcome)):
            self._metrics.refused_events.labels(*labels)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._producer:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._producer.stop(), 1)

    async def connect(self) -> None:
        """Wait until a broker answers. A refused login or certificate raises MonitorError."""
        async with self._connecting:
            pauses = _pauses()
            while self._producer is None:
                producer = AIOKafkaProducer(
                    **self._options,
                    acks="all",
                    max_request_size=self._largest - REQUEST_OVERHEAD,
                    max_batch_size=min(BATCH_BYTES, self._largest - REQUEST_OVERHEAD),
                )
                pace_retries(producer.client)
                limit_requests(producer, self._largest)
                try:
                    await producer.start()
                    self._producer = producer
                except errors.KafkaError as error:
                    self._complain("waiting_for_kafka", await diagnose(self._options) or error)
                    await asyncio.sleep(next(pauses))
                finally:
                    if self._producer is None:
                        await producer.stop()

    async def missing(self, topics: Iterable[str]) -> dict[str, bool]:
        """Return the topics that cannot be seen, each with whether an ACL is the cause.

        A broker that creates topics on demand does so now.
        """
        await self.connect()
        client = self._producer.client
        with suppress(errors.KafkaError):
            await client.set_topics(list({*topics, *self._in_use}))
            await client.force_metadata_update()
        unseen = (topic for topic in topics if not client.cluster.partitions_for_topic(topic))
        return {topic: topic in client.cluster.unauthorized_topics for topic in unseen}

    async def publish(self, events: Sequence[Event]) -> None:
        """Write every event, waiting out any fault that may pass.

        An event that its topic will never take is shrunk, or else replaced by a dead letter.
        If that is refused too, this raises MonitorError.
        """
        if self._producer is None:
            await self.connect()
        writes, pauses = [(message, message) for message in map(Message.of, events)], _pauses()
        while failed := await self._try(writes):
            writes = [(write[0], self._next_try(*write, error)) for write, error in failed]
            if not all(isinstance(error, (*_TOO_LARGE, *_INVALID, *_DENIED)) for _, error in failed):
                await asyncio.sleep(next(pauses))

    async def _try(self, writes: list[Write]) -> list[tuple[Write, Exception]]:
        """Send each once, and return those that failed."""
        sent, failed = [], list[tuple[Write, Exception]]()
        for write in writes:
            try:
                sent.append((write, await self._send(write[1])))
            except errors.KafkaError as error:
                failed.append((write, error))
        for write, acknowledged in sent:
            try:
                await acknowledged
            except errors.KafkaError as error:
                failed.append((write, error))
            else:
                if refusal := write[1].refusal:
                    self._metrics.refused_events.labels(refusal.kind, refusal.outcome).inc()
                    log.error("event_refused", topic=self._topics[refusal.kind], **refusal._asdict())
        return failed

    async def _send(self, message: Message) -> Any:
        """Queue a message, and return the future of its acknowledgement."""
        producer, topic = self._producer, self._topics[message.kind]
        key, value, headers = message.key, message.value, message.headers
        if not message.alone:
            return await producer.send(topic, value, key, headers=headers)
        if (
            DefaultRecordBatchBuilder.estimate_size_in_bytes(key, value, headers)
            > self._largest - REQUEST_OVERHEAD
        ):
            raise errors.MessageSizeTooLargeError("it is larger than kafka.max_request_size")
        partitions = sorted(await producer.partitions_for(topic))
        batch = producer.create_batch()
        batch.append(key=key, value=value, headers=headers, timestamp=None)
        batch.close()
        partition = DefaultPartitioner()(key, partitions, partitions)
        # aiokafka wakes every waiting batch whenever one has left, which is quadratic and starves some.
        async with self._turns[topic, partition]:
            return await producer.send_batch(batch, topic, partition=partition)

    def _next_try(self, original: Message, message: Message, error: Exception) -> Message:
        """Return what to send after this error."""
        if type(error) is errors.KafkaError:  # aiokafka's way to say that its sender has died
            raise error
        topic, cause = self._topics[message.kind], describe_exception(error)
        if isinstance(error, _DENIED):
            if self._stop_if_denied:
                raise MonitorError(f"Kafka refuses writes to {topic}; check its ACLs ({cause})")
        elif not isinstance(error, (*_TOO_LARGE, *_INVALID)):
            self._metrics.publish_retries.inc()
            self._complain("write_refused", error, topic=topic)
            return message
        elif not message.alone:  # a broker refuses a whole batch, so another message may be to blame
            return message._replace(alone=True)
        elif isinstance(error, _TOO_LARGE) and (smaller := shrink(message, cause)):
            return smaller
        if message.kind == "dead-letter":
            lost = (
                ""
                if original.kind == message.kind
                else f" for an event that {self._topics[original.kind]} refused"
            )
            raise MonitorError(
                f"{topic} refuses a dead letter{lost}; check max.message.bytes and the ACLs ({cause})"
            )
        return dead_letter(original, cause)

    def _complain(self, event: str, error: Exception, **about: str) -> None:
        key, now = f"{event}{about}", time.monotonic()
        if now - self._complained.get(key, -COMPLAIN_EVERY) >= COMPLAIN_EVERY:
            self._complained[key] = now
            log.warning(event, error=describe_exception(error), **about)
