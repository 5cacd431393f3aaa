"""Settings under `review`."""

from pydantic import Field, SecretStr

from monitor.schema.options import Section

SECRET_HEADER = "X-Proxy-Secret"


class ProxySettings(Section):
    """A reverse proxy that signs reviewers in. Anybody can send a header, so its word needs a secret too."""

    user_header: str = Field(pattern=r"^[A-Za-z0-9-]+$", description="The header that names the reviewer.")
    secret: SecretStr = Field(min_length=32, description=f"What the proxy sends as {SECRET_HEADER}.")


class ReviewSettings(Section):
    retention_days: int | None = Field(
        None, ge=1, le=36500, description="Delete a closed alert or sample this long after its last decision."
    )
    session_hours: float = Field(12, gt=0, le=8760, description="How long a reviewer stays signed in.")
    sample_rate: float = Field(0, ge=0, le=1, description="The share of unflagged turns that is sampled.")
    sample_days: int = Field(30, ge=1, le=36500, description="How long an unreviewed sample keeps its text.")
    proxy: ProxySettings | None = Field(None, description="Sign-in through a proxy, in place of passwords.")
