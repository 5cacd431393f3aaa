"""Settings under `kafka`."""

from typing import Annotated, Literal, Self

from pydantic import Field, FilePath, HttpUrl, SecretStr, model_validator

from monitor.schema.options import Section

# A record of 1 MiB does not fit Kafka's default limit once it has a key and a batch header.
LARGEST_MESSAGE = 4 << 20

TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]


class Topics(Section):
    exchanges: TopicName = Field(default="llm.exchanges", description="Input: chatbot traffic.")
    headlines: TopicName = Field(default="news.headlines", description="Input: headlines.")
    verdicts: TopicName = Field(default="monitor.verdicts", description="A verdict for each scored record.")
    alerts: TopicName = Field(default="monitor.alerts", description="An alert for each flagged turn.")
    rag_triggers: TopicName = Field(
        default="monitor.rag-triggers", description="Answers that need grounding."
    )
    headline_vectors: TopicName = Field(
        default="monitor.headline-vectors", description="Headlines' features."
    )
    dead_letters: TopicName = Field(
        default="monitor.dead-letters", description="Records that cannot be scored."
    )
    samples: TopicName = Field(default="monitor.samples", description="Used only with review.sample_rate.")

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys((self.exchanges, self.headlines)))

    @property
    def outputs(self) -> dict[str, str]:
        """The topic for each kind of event that every deployment has."""
        return {
            "verdict": self.verdicts,
            "alert": self.alerts,
            "rag-trigger": self.rag_triggers,
            "headline-vector": self.headline_vectors,
            "dead-letter": self.dead_letters,
        }

    @property
    def by_kind(self) -> dict[str, str]:
        return {**self.outputs, "sample": self.samples}

    @model_validator(mode="after")
    def _no_loop(self) -> Self:
        if set(self.inputs) & set(self.by_kind.values()):
            raise ValueError("an input topic cannot also be an output")
        return self


class OAuthSettings(Section):
    token_url: HttpUrl = Field(description="The identity provider's token endpoint.")
    client_id: str = Field(min_length=1, description="The monitor's name there.")
    client_secret: SecretStr = Field(description="Its secret.")
    scope: str | None = Field(None, description="Scopes to ask for, with spaces between.")
    audience: str | None = Field(None, description="For providers that ask for one.")
    extensions: dict[str, str] = Field({}, description="SASL extensions, which are sent to the brokers.")
    ca_file: FilePath | None = Field(None, description="PEM authorities that vouch for the token endpoint.")


class KafkaSettings(Section):
    group: str = Field("sae-monitor", min_length=1, description="The workers' consumer group.")
    topics: Topics = Topics()
    start_from: Literal["earliest", "latest"] = Field("earliest", description="Where a new group starts.")
    session_timeout: float = Field(10, ge=1, description="Seconds until a silent worker is replaced.")
    request_timeout: float = Field(30, ge=1, le=120, description="Seconds to wait for a broker's answer.")
    max_request_size: int = Field(LARGEST_MESSAGE, ge=4096, description="Bytes in one write to a broker.")
    stall_timeout: float = Field(300, gt=0, description="Seconds for one pass, before the worker exits.")
    in_flight: int = Field(512, ge=1, description="Unfinished records held for each partition.")
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = Field(
        "PLAINTEXT", description="As in any Kafka client."
    )
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = Field(
        "PLAIN", description="How the monitor logs in."
    )
    username: str | None = Field(None, description="For SASL.")
    password: SecretStr | None = Field(None, description="For SASL.")
    oauth: OAuthSettings | None = Field(None, description="For OAUTHBEARER.")
    ca_file: FilePath | None = Field(None, description="PEM authorities to trust; by default, the system's.")
    cert_file: FilePath | None = Field(None, description="A PEM client certificate, for mutual TLS.")
    key_file: FilePath | None = Field(None, description="Its PEM key, unless cert_file holds that too.")
    key_password: SecretStr | None = Field(None, description="For an encrypted key.")

    @property
    def sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    @property
    def tls(self) -> bool:
        return self.security_protocol.endswith("SSL")

    @model_validator(mode="after")
    def _nothing_unused(self) -> Self:
        # Credentials that went unused would leave a connection weaker than its owner believes.
        bearer = self.sasl and self.sasl_mechanism == "OAUTHBEARER"
        if bearer and (not self.oauth or self.username or self.password):
            raise ValueError("OAUTHBEARER needs the table oauth, and no username or password")
        if self.oauth and not bearer:
            raise ValueError("oauth needs sasl_mechanism OAUTHBEARER, with SASL_SSL or SASL_PLAINTEXT")
        if self.oauth and self.tls and self.oauth.token_url.scheme != "https":
            raise ValueError("with SASL_SSL, oauth.token_url must be https too")
        if self.sasl and not bearer and not (self.username and self.password):
            raise ValueError(f"{self.security_protocol} needs username and password")
        if not self.sasl and (self.username or self.password):
            raise ValueError("username and password need security_protocol SASL_SSL or SASL_PLAINTEXT")
        if not self.tls and (self.ca_file or self.cert_file):
            raise ValueError("ca_file and cert_file need security_protocol SSL or SASL_SSL")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self
