"""Settings under `http`."""

from pydantic import Field

from monitor.options import Section


class HttpSettings(Section):
    max_requests: int = Field(256, ge=1, description="Checks under way at once; further ones get 503.")
    max_pending_bytes: int = Field(
        16 << 20, ge=4 << 20, description="Bytes in the checks under way; further ones get 503."
    )
    timeout: float = Field(120, gt=0, description="Seconds for one check; then it gets 503.")
    publish_timeout: float = Field(5, gt=0, description="Seconds for Kafka to take a check's events.")
    allowed_hosts: list[str] = Field(
        [], description="Names besides localhost that a server with no API key answers to."
    )
