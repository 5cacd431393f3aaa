"""To renew the file: `python -m tests.streams.http.test_spec`."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from monitor.records import FIELDS
from streams.guardrail.service import Guardrail
from streams.settings import Settings
from tests.streams.http.servers import make_alert, make_sample

PUBLISHED = Path(__file__).parents[3] / "docs/openapi.json"


def test_the_published_specification_is_the_served_one(serve):
    served = serve().get("/openapi.json").json()
    assert served == json.loads(PUBLISHED.read_text("utf-8")), __doc__
    assert set(served["components"]["schemas"]["Record"]["properties"]) >= FIELDS


def fuzz(server, folder, config, *options):
    (folder / "schemathesis.toml").write_text(config)
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "--config-file",
        "schemathesis.toml",
        "run",
        PUBLISHED,
    ]
    command += ["--url", server.url, "--seed", "1", "--suppress-health-check", "all"]
    command += ["--request-timeout", "120", "--generation-database", "none"]
    done = subprocess.run([*command, *options], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_schemathesis_finds_no_fault_in_the_review_routes(serve, tmp_path):
    server = serve()
    server.service.store.add([make_alert("e1"), make_sample("e1")])
    config = '[parameters]\nevent_id = "e1"\n[checks]\nignored_auth.enabled = false\n'
    config += 'positive_data_acceptance.expected-statuses = ["2xx", 401, 404, 409, 422]\n'
    fuzz(server, tmp_path, config, "--include-tag", "review", "--phases", "fuzzing", "--max-examples", "10")
    assert server.metric("http_requests_total", endpoint="review", status="200") >= 5
    assert server.options("/review/api/session").headers["allow"] == "POST, DELETE"


def test_schemathesis_finds_no_fault(serve, tmp_path):
    server = serve(api_key="the-key")
    # A schema cannot say which records hold text, and the reader of records is lenient on purpose.
    config = (
        "[checks]\npositive_data_acceptance.expected-statuses = [200, 422]\n"
        '[[operations]]\ninclude-path = "/v1/score"\nchecks.negative_data_rejection.enabled = false\n'
    )
    options = ["-H", "x-api-key: the-key", "--exclude-tag", "review", "--max-examples", "25"]
    fuzz(server, tmp_path, config, *options, "--phases", "examples,coverage,fuzzing")
    server.headers["x-api-key"] = "the-key"
    for endpoint in ("score", "moderations", "litellm"):
        assert server.metric("http_requests_total", endpoint=endpoint, status="200") >= 5


if __name__ == "__main__":
    with TemporaryDirectory() as home:
        spec = Guardrail(Settings(home=home), load=None).app.openapi()
    PUBLISHED.write_text(json.dumps(spec, indent=1) + "\n", "utf-8")
