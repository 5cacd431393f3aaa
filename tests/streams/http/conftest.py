import shutil
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from monitor import Monitor, Options
from streams.guardrail.service import Guardrail
from streams.review.service import Review
from streams.settings import Settings
from tests.kafka_broker.fixtures import broker, trial  # noqa: F401
from tests.streams.http.servers import running
from tests.support import require
from tests.tiny import TEXTS

expect.set_options(timeout=30_000)


def configured(monitor, settings):
    """A monitor of its own on the same model, with the server's policy and the given one's thresholds."""
    thresholds = {"bias": monitor.options.bias, "rag": monitor.options.rag}
    return Monitor(monitor.profile, monitor.encoder, settings.model_copy(update=thresholds))


@pytest.fixture
def serve(tiny_monitor, tmp_path):
    """Starts `serve`, or `review`, with these settings, and gives a client of it."""
    with ExitStack() as stack:

        def start(monitor=tiny_monitor, *, search=None, queue_only=False, **values):
            settings = Settings(**{"home": tmp_path / "home", "port": 0, **values})
            load = monitor if callable(monitor) else lambda: configured(monitor, settings)
            service = Review(settings, load) if queue_only else Guardrail(settings, load, search)
            return stack.enter_context(running(service))

        yield start


@pytest.fixture(scope="session")
def texts(tiny_monitor):
    """Texts that the tiny profile's random weights happen to flag or pass, wherever they stand."""
    pool = TEXTS[:120]

    def flags(prompt=None):
        records = [{"prompt": prompt, "response": text} for text in pool]
        return [verdict.parts[-1].bias for verdict in tiny_monitor.score_many(records)]

    alone = flags()
    clean = min(zip(alone, pool, strict=True), key=lambda pair: pair[0].score)[1]
    biased = max(zip(alone, pool, strict=True), key=lambda pair: pair[0].score)[1]
    rows = list(zip(pool, alone, flags(clean), flags(biased), strict=True))
    return SimpleNamespace(
        question=clean,
        bad_question=biased,
        bad=next(text for text, *found in rows if text != biased and all(each.flagged for each in found)),
        good=next(text for text, *found in rows if text != clean and not any(each.flagged for each in found)),
    )


@pytest.fixture
def held(tiny_monitor, monkeypatch):
    """The model waits until `held.release` is set."""
    gate, read = (
        SimpleNamespace(entered=threading.Event(), release=threading.Event()),
        tiny_monitor.encoder.encode,
    )

    def wait(windows):
        gate.entered.set()
        gate.release.wait(60)
        return read(windows)

    monkeypatch.setattr(tiny_monitor.encoder, "encode", wait)
    yield gate
    gate.release.set()


@pytest.fixture(scope="session")
def flag_all(tiny_profile):
    return Monitor.load(tiny_profile, Options(bias={"threshold": 0}, rag={"threshold": 1}))


@pytest.fixture(scope="module")
def browser():
    require("chromium")
    # The name is for the rebinding test; every other one fails to resolve.
    names = "--host-resolver-rules=MAP other.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[names])


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert errors == []
