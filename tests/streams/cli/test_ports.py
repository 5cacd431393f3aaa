import pytest
from typer.testing import CliRunner

from streams.cli.main import app
from streams.runtime import service


@pytest.fixture
def started(monkeypatch):
    """Run a server's command up to the point where it would listen, and return its settings."""
    seen = []
    monkeypatch.setattr(service, "run", lambda settings, *_: seen.append(settings))

    def start(*arguments):
        CliRunner().invoke(app, arguments, catch_exceptions=False)
        return seen.pop()

    return start


def test_each_server_has_a_port_of_its_own_and_webhooks_link_to_the_right_page(started):
    serve, review, worker = map(started, ("serve", "review", "worker"))
    assert (serve.port, review.port, worker.port) == (8000, 8010, 8020)
    assert (serve.webhook.review_url.port, worker.webhook.review_url.port) == (serve.port, review.port)
    assert started("serve", "--port", "9000").webhook.review_url.port == 9000


def test_a_guardrail_with_no_queue_of_its_own_links_to_the_review_server(started, monkeypatch):
    monkeypatch.setenv("SAE_MONITOR_HTTP__OWN_QUEUE", "false")
    monkeypatch.setenv("SAE_MONITOR_BROKERS", "127.0.0.1:9092")
    assert started("serve").webhook.review_url.port == started("review").port


@pytest.mark.parametrize("command", ["serve", "review", "worker"])
def test_a_file_a_variable_and_a_flag_each_outrank_the_default_port(started, command, tmp_path, monkeypatch):
    (tmp_path / "a.toml").write_text("port = 1")
    arguments = command, "--config", str(tmp_path / "a.toml")
    assert started(*arguments).port == 1
    monkeypatch.setenv("SAE_MONITOR_PORT", "2")
    assert (started(*arguments).port, started(*arguments, "--port", "3").port) == (2, 3)
