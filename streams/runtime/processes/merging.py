"""Merge the metrics of a server's processes into one set."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from statistics import fmean

from prometheus_client import Metric

from streams.runtime.metrics import PREFIX

_Merge = Callable[[list[float]], float]

# Any other gauge takes the highest value. That is right for what all processes see alike, such as the outbox,
# a threshold or a partition's lag in a rebalance, and for drift it shows the worst.
_GAUGES: dict[str, _Merge] = {
    f"{PREFIX}_processes": sum,
    f"{PREFIX}_backlog_records": sum,
    f"{PREFIX}_device_memory_bytes": sum,
    f"{PREFIX}_kafka_last_contact_timestamp_seconds": min,
    f"{PREFIX}_drift_feature_log2_ratio": fmean,
    "process_resident_memory_bytes": sum,
    "process_virtual_memory_bytes": sum,
    "process_open_fds": sum,
    "process_max_fds": sum,
    "process_start_time_seconds": min,
}


def merge(families: Iterable[Metric]) -> list[Metric]:
    """Join families of the same name. Totals are summed, and gauges merged by their meaning."""
    merged: dict[str, Metric] = {}
    values: dict[tuple[str, str, tuple[tuple[str, str], ...]], list[float]] = defaultdict(list)
    for family in families:
        if family.name not in merged:
            merged[family.name] = Metric(family.name, family.documentation, family.type)
        for sample in family.samples:
            values[family.name, sample.name, tuple(sample.labels.items())].append(sample.value)
    for (name, series, labels), found in values.items():
        combine: _Merge = _GAUGES.get(name, max) if merged[name].type == "gauge" else sum
        merged[name].add_sample(series, dict(labels), combine(found))
    return list(merged.values())


def lasting(families: Iterable[Metric]) -> list[Metric]:
    """Return the families that outlive their process, since a total that fell would look like a restart."""
    return [family for family in families if family.type != "gauge"]
