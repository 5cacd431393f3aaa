"""A real server on a thread of this process, and things to send it."""

import asyncio
import threading
from contextlib import contextmanager
from datetime import UTC, datetime

import httpx
from prometheus_client.parser import text_string_to_metric_families

from streams.pipeline.events import Alert, Sample
from streams.runtime.server import listen

LITELLM = "/beta/litellm_basic_guardrail_api"


class Client(httpx.Client):
    def __init__(self, service, port):
        self.service, self.port, self.url = service, port, f"http://127.0.0.1:{port}"
        self.failure = None
        limits = httpx.Limits(max_connections=None)
        super().__init__(base_url=self.url, timeout=240, verify=False, trust_env=False, limits=limits)

    def score(self, **record):
        return self.post("/v1/score", json=record)

    def guard(self, kind, *texts, call="call-1", **fields):
        body = {"input_type": kind, "texts": texts, "litellm_call_id": call, **fields}
        return self.post(LITELLM, json=body).raise_for_status().json()

    def cases(self, **filters):
        listing = self.get("/review/api/alerts", params={"status": "all", **filters})
        return listing.raise_for_status().json()["cases"]

    def samples(self):
        return self.get("/review/api/samples?status=all").raise_for_status().json()["cases"]

    def decide(self, event_id, action="confirm", reason="As shown.", reviewer="reviewer-1", **fields):
        body = {"action": action, "reason": reason, "reviewer": reviewer, **fields}
        return self.post(f"/review/api/alerts/{event_id}/decisions", json=body)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").text)
        samples = (each for family in families for each in family.samples)
        wanted = f"sae_monitor_{name}"
        return sum(s.value for s in samples if s.name == wanted and labels.items() <= s.labels.items())


@contextmanager
def running(service):
    listener, loop, stop = listen(service.settings), asyncio.new_event_loop(), asyncio.Event()

    def run():
        try:
            loop.run_until_complete(service.run(listener, stop))
        except Exception as error:
            client.failure = error

    with Client(service, listener.getsockname()[1]) as client:
        client.stop = lambda: loop.call_soon_threadsafe(stop.set)  # as SIGTERM does
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        try:
            yield client
        finally:
            client.stop()
            thread.join(60)
            loop.close()


def make_alert(event_id="e1", **fields):
    excerpt = fields.setdefault("excerpt", "We do not lend to them.")
    usual = {
        "time": datetime.now(UTC),
        "profile": "tiny@abc123",
        "turn": 0,
        "role": "text",
        "basis": "sex",
        "score": 0.9,
        "ratio": 0.1,
        "threshold": 0.5,
        "features": [{"id": 7, "label": "a group of people", "weight": 0.6}],
        "span": (0, len(excerpt)),
    }
    return Alert(event_id=event_id, **usual | fields)


def make_sample(event_id, **fields):
    usual = {"time": datetime.now(UTC), "profile": "tiny@abc123", "turn": 0, "role": "text", "rate": 0.1}
    usual |= {"excerpt": "Come back next year.", "detectors": ["bias", "complaint"]}
    return Sample(event_id=event_id, **usual | fields)
