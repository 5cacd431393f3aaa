"""Settings under `kafka`."""

from monitor.options import Section


class KafkaSettings(Section):
    group: str = "sae-monitor"
