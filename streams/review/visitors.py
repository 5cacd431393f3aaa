"""Who is asking: somebody with a session, somebody whom a trusted proxy names, or anybody on loopback."""

import secrets
from typing import NamedTuple

from fastapi import Request
from pydantic import BaseModel, Field

from monitor.schema.errors import MonitorError
from streams.review.reviewers import Reviewers, checked_name
from streams.runtime.problems import Refusal
from streams.settings import Settings
from streams.settings.review import SECRET_HEADER, ProxySettings

COOKIE = "sae_monitor_session"


class Signed(BaseModel):
    """A body that records a decision."""

    reviewer: str = Field("", description="Counts only where nobody has to sign in.")


class Visitor(NamedTuple):
    name: str | None  # None where nobody has to sign in
    read_only: bool = False

    def signature(self, body: Signed) -> tuple[str, bool]:
        """Return the name to record with a decision, and whether it was signed in."""
        try:
            return self.name or checked_name(body.reviewer), self.name is not None
        except MonitorError as error:
            raise Refusal(422, "no_reviewer", str(error)) from None


class Visitors:
    def __init__(self, settings: Settings, reviewers: Reviewers) -> None:
        self._settings, self._reviewers = settings, reviewers

    def of(self, request: Request) -> Visitor | None:
        """Return None for somebody who has to sign in. The API key is the chatbot's, and does not count."""
        if proxy := self._settings.review.proxy:
            return self._named_by(proxy, request)
        token = request.cookies.get(COOKIE)
        if token and (holder := self._reviewers.holder(token)):
            return Visitor(*holder)
        return None if self._settings.api_key or self._reviewers.ever_added() else Visitor(None)

    def require(self, request: Request) -> Visitor:
        if (visitor := self.of(request)) is None:
            raise Refusal(401, "not_signed_in", "sign in as a reviewer")
        return visitor

    def require_decider(self, request: Request) -> Visitor:
        if (visitor := self.require(request)).read_only:
            raise Refusal(403, "read_only", "your account can read the queue, but cannot record decisions")
        return visitor

    def _named_by(self, proxy: ProxySettings, request: Request) -> Visitor:
        offered = request.headers.get(SECRET_HEADER, "").encode("latin-1")
        if not secrets.compare_digest(offered, proxy.secret.get_secret_value().encode()):
            raise Refusal(403, "not_through_proxy", "open this page at the address of your sign-in proxy")
        # Two names mean that the proxy added its own to one that the browser sent.
        names = request.headers.getlist(proxy.user_header)
        if len(names) != 1 or not names[0]:
            raise Refusal(
                403, "no_proxy_user", f"the proxy must send exactly one name in {proxy.user_header}"
            )
        name = names[0].encode("latin-1").decode(errors="replace")
        if (reviewer := self._reviewers.named(name)) is None:
            detail = (
                f"{name} is not a reviewer; an administrator can add one with `sae-monitor reviewers add`"
            )
            raise Refusal(403, "not_a_reviewer", detail)
        return Visitor(*reviewer)
