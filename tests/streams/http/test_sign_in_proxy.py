"""Sign-in behind a proxy that ends TLS: nginx, set up as the manual says, and Chromium."""

import base64
import hashlib
import re
import socket
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from monitor.schema.errors import MonitorError
from streams.settings import load_settings
from tests.manual import ROOT, blocks
from tests.streams.http.test_gate import READS, reviewers_of, sign_in, stocked
from tests.support import free_port, require, wait_for

SECRET = "a-secret-that-only-the-proxy-knows"
PROXY = {"proxy": {"user_header": "X-Forwarded-User", "secret": SECRET}}
NAMED = {"X-Forwarded-User": "reviewer-2"}
HOSTS = {"allowed_hosts": ["other.example"]}  # the browser resolves that name to loopback


@contextmanager
def nginx(folder, server, signs_in):
    """Run the manual's configuration, with or without its sign-in, and give its address."""
    require("nginx", "openssl")
    port, (site,) = free_port(), blocks(ROOT / "docs/review.md", "nginx")
    ours = {"443": f"127.0.0.1:{port}", "/etc/nginx": str(folder), "THE_SECRET": SECRET}
    site = re.sub("|".join(ours), lambda found: ours[found[0]], re.sub(r"http://[\d.:]+", "UPSTREAM", site))
    site = site.replace("UPSTREAM", server.url)
    if not signs_in:
        site = re.sub(r".*(auth_basic|X-Forwarded|X-Proxy).*\n", "", site)
    hashed = base64.b64encode(hashlib.sha1(b"password").digest()).decode()
    (folder / "review.passwords").write_text(f"reviewer-2:{{SHA}}{hashed}\n")
    key = (
        "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout review.key -out review.pem -subj /CN=test"
    )
    subprocess.run(["openssl", "req", "-x509", *key.split()], cwd=folder, check=True, capture_output=True)
    temporary = "".join(
        f"{each}_temp_path temp;" for each in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    general = "daemon off; master_process off; pid pid; error_log stderr; events {}"
    (folder / "nginx.conf").write_text(f"{general} http {{ access_log off; {temporary} {site} }}")

    def listening():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(["nginx", "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"]) as process:
        try:
            wait_for(listening)
            yield f"https://other.example:{port}/review"
        finally:
            process.terminate()


def confirm(page, server):
    expect(page.locator("mark")).to_be_visible()
    page.wait_for_url("**alert=e1")
    page.keyboard.type("cBiased\n")
    expect(page.locator("#list")).to_contain_text("No open alerts")
    (decision,) = server.service.store.get("e1").history
    assert (decision.reviewer, decision.signed_in) == ("reviewer-2", True)


def test_a_password_works_behind_tls_and_its_cookie_needs_tls(serve, browser, tmp_path):
    server = stocked(serve, http=HOSTS)
    password = reviewers_of(server).add("reviewer-2")
    with (
        nginx(tmp_path, server, signs_in=False) as url,
        browser.new_context(ignore_https_errors=True) as context,
    ):
        (page := context.new_page()).goto(url)
        page.get_by_label("Name").fill("reviewer-2")
        page.get_by_label("Password").fill(password)
        page.keyboard.press("Enter")
        confirm(page, server)
        assert [(cookie["secure"], cookie["httpOnly"]) for cookie in context.cookies()] == [(True, True)]


def test_the_proxy_names_the_reviewer_whatever_the_browser_says(serve, browser, tmp_path):
    server = stocked(serve, http=HOSTS, review=PROXY)
    for name in "reviewer-2", "reviewer-3":
        reviewers_of(server).add(name)
    browsing = {
        "ignore_https_errors": True,
        "http_credentials": {"username": "reviewer-2", "password": "password"},
        "extra_http_headers": {"X-Forwarded-User": "reviewer-3"},
    }
    with nginx(tmp_path, server, signs_in=True) as url, browser.new_context(**browsing) as context:
        (page := context.new_page()).goto(url)
        confirm(page, server)
        expect(page.get_by_role("button", name="Sign out")).to_have_count(0)


def test_the_headers_mean_nothing_unless_a_proxy_is_configured(serve):
    server = stocked(serve)
    reviewers_of(server).add("reviewer-2")
    assert {server.get(path, headers={**NAMED, "X-Proxy-Secret": SECRET}).status_code for path in READS} == {
        401
    }


def test_only_a_listed_name_with_the_secret_gets_in(serve):
    server, secret = stocked(serve, review=PROXY), [("X-Proxy-Secret", SECRET)]
    assert server.get("/review").status_code == 403  # though there is no key and no reviewer yet
    password = reviewers_of(server).add("reviewer-2")
    reviewers_of(server).add("Zoë", read_only=True)
    for headers in (
        NAMED,
        {**NAMED, "X-Proxy-Secret": SECRET[:-1]},
        secret,
        [*secret, ("X-Forwarded-User", "stranger")],
        [*secret, *NAMED.items(), ("X-Forwarded-User", "stranger")],
    ):
        assert {server.get(path, headers=headers).status_code for path in READS} == {403}
    assert sign_in(server, "reviewer-2", password).status_code == 403
    server.headers.update([*secret, ("X-Forwarded-User", "Zoë".encode())])
    assert (server.get("/review").status_code, server.decide("e1").status_code) == (200, 403)
    reviewers_of(server).remove("Zoë")
    assert "is not a reviewer" in server.get("/review").text


@pytest.mark.parametrize("secret", [{}, {"secret": "short"}])
def test_a_header_without_a_long_secret_is_a_bad_setting(secret):
    with pytest.raises(MonitorError, match=r"review\.proxy\.secret"):
        load_settings(review={"proxy": {"user_header": "X-User", **secret}})
