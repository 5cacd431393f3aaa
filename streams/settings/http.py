"""Settings under `http`."""

from pydantic import Field

from monitor.schema.options import Section


class HttpSettings(Section):
    block_prompts: bool = Field(True, description="Whether a record with no answer yet can be blocked.")
    max_requests: int = Field(256, ge=1, description="Checks under way at once; further ones get 503.")
    max_pending_bytes: int = Field(
        128 << 20, ge=4 << 20, description="Bytes in the checks under way; a further large one gets 503."
    )
    timeout: float = Field(300, gt=0, description="Seconds for one check; then it gets 503.")
    claim_timeout: float = Field(
        30, gt=0, description="Seconds for checking a record's claims; those that are left are a gap."
    )
    publish_timeout: float = Field(
        2, gt=0, description="Seconds that a check waits for its events to be stored."
    )
    outbox_bytes: int = Field(1 << 30, ge=0, description="Size of the outbox; once it is full, 503.")
    own_queue: bool = Field(
        True, description="Whether `serve` also keeps its alerts in its own review queue."
    )
    allowed_hosts: list[str] = Field(
        [], description="Names besides localhost that a server with no API key answers to."
    )
