"""Settings, from flags, then SAE_MONITOR_* variables, then a TOML file."""

import os
import re
import tomllib
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import Field, HttpUrl, Secret, SecretStr, ValidationError
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from monitor.grounding.options import IndexSettings
from monitor.schema.errors import MonitorError
from monitor.schema.options import Options, Section, describe
from streams.settings.http import HttpSettings
from streams.settings.kafka import KafkaSettings
from streams.settings.review import ReviewSettings

PREFIX = "SAE_MONITOR_"
CONFIG_VARIABLE = f"{PREFIX}CONFIG"
SHORTEST_ID_KEY = 32  # characters; a key that can be guessed gives away every hashed id
# What follows a Service's name. Its _PORT is an address, such as tcp://10.0.0.1:8000, where ours is a number.
_SERVICE_LINK = re.compile(r"_SERVICE_HOST=|_SERVICE_PORT(_\w+)?=|_PORT=\w+://|_PORT_\d+_(TCP|UDP|SCTP)\w*=")


class WebhookSettings(Section):
    url: Secret[HttpUrl] | None = Field(None, description="Each alert is also posted here.")
    retries: int = Field(5, ge=0, description="Further tries after a failed post.")
    review_url: HttpUrl = Field(
        HttpUrl("http://127.0.0.1:8000/review"), description="The review page's address, for links."
    )
    include_text: bool = Field(False, description="Whether a post holds the masked excerpt and prompt.")


class Settings(BaseSettings, Options):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_nested_delimiter="__", env_ignore_empty=True)

    profile: Path | None = Field(None, description="A profile folder; by default, the shipped one.")
    home: Path = Field(Path("~/.sae-monitor"), description="Holds the index and the review database.")
    brokers: str | None = Field(None, description="Kafka's HOST:PORT, or several with commas between.")
    host: str = Field("127.0.0.1", description="Where servers listen. Beyond loopback they need api_key.")
    port: int = Field(8000, ge=0, le=65535, description="A server's port; each has its own default.")
    processes: int = Field(1, ge=1, le=256, description="Of a worker or a guardrail; each loads the model.")
    api_key: SecretStr | None = Field(None, description="Guards everything but health and metrics.")
    id_key: SecretStr | None = Field(
        None, min_length=SHORTEST_ID_KEY, description="Hashes private ids; by default, one kept in home."
    )
    log_level: str = Field("info", pattern="(?i)^(debug|info|warning|error)$", description="Of the JSON log.")
    kafka: KafkaSettings = KafkaSettings()
    index: IndexSettings = IndexSettings()
    http: HttpSettings = HttpSettings()
    review: ReviewSettings = ReviewSettings()
    webhook: WebhookSettings = WebhookSettings()

    @property
    def blocks_prompts(self) -> bool:
        return self.http.block_prompts

    @property
    def output_topics(self) -> list[str]:
        """The topics that have to exist. Only a deployment that samples needs one for samples."""
        topics = self.kafka.topics
        return list((topics.by_kind if self.review.sample_rate else topics.outputs).values())

    def model_post_init(self, context: Any) -> None:
        self.home = self.home.expanduser()

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], init_settings: PydanticBaseSettingsSource, *_: Any, **__: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, _variables()


def load_settings(
    config: Path | None = None, defaults: Mapping[str, Any] | None = None, **flags: Any
) -> Settings:
    """Read the settings. `defaults` are a command's own, and a flag that is None was not given."""
    _refuse_unknown_variables()
    path = config or os.environ.get(CONFIG_VARIABLE)
    try:
        values = tomllib.loads(Path(path).read_text("utf-8-sig")) if path else {}
    except (OSError, ValueError) as error:
        raise MonitorError(f"cannot read the settings file {path}: {error}") from None
    try:
        return Settings(**reduce(_merge, (values, _variables()(), flags), dict(defaults or {})))
    except ValidationError as error:
        raise MonitorError(f"bad setting: {describe(error)}") from None
    except SettingsError as error:
        raise MonitorError(f"bad setting: {error}; a list or table is written as JSON") from None


def _variables() -> EnvSettingsSource:
    source, foreign = EnvSettingsSource(Settings), _service_links()
    source.env_vars = {name: value for name, value in source.env_vars.items() if name.upper() not in foreign}
    return source


def _service_links() -> set[str]:
    """Return the variables that Kubernetes sets for Services, whose names may well start as ours do."""
    services = [name.removesuffix("_SERVICE_HOST") for name in os.environ if name.endswith("_SERVICE_HOST")]
    return {
        name
        for service in services
        if f"{service}_".startswith(PREFIX) and f"{service}_SERVICE_PORT" in os.environ
        for name, value in os.environ.items()
        if name.startswith(service) and _SERVICE_LINK.match(f"{name.removeprefix(service)}={value}")
    }


def _refuse_unknown_variables() -> None:
    # pydantic-settings ignores these, so a misspelt name would silently leave the default in force.
    for name in sorted(os.environ.keys() - _service_links()):
        key = name.removeprefix(PREFIX).split("__")[0].lower()
        if name.startswith(PREFIX) and name != CONFIG_VARIABLE and key not in Settings.model_fields:
            raise MonitorError(f"bad setting: {name} is not a setting")


def _merge(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    merged = dict(lower)
    for key, value in upper.items():
        if isinstance(value, dict):
            below = merged.get(key)
            merged[key] = _merge(below if isinstance(below, dict) else {}, value)
        elif value is not None:
            merged[key] = value
    return merged
