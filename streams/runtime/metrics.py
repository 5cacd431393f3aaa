"""Prometheus metrics. Each label's values come from a fixed list or are capped."""

from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import TYPE_CHECKING, Any, get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.core import GaugeMetricFamily

from monitor.schema.verdict import BASES, BIAS, SENTIMENTS, FindingAction, Gap, Reason, Role, Verdict
from monitor.text.masking import MASK, mask
from streams.runtime.pseudonyms import Pseudonyms, is_hash

if TYPE_CHECKING:
    from monitor.scoring import Monitor

PREFIX = "sae_monitor"
MAX_APPS, MAX_MODELS, MAX_LABEL = 50, 20, 64
OUTCOMES = ("clean", "flagged", "error")
ACTIONS = ("allow", "block", "would_block")
SUPPRESSED = ("same_record", "resent_history", "system_prompt")
NONE = "none"
SEARCHES = ("found", "nothing_found", "no_index", "unavailable")
STAGES = ("queue", "model", "retrieval", "publish")
CAUSES = (
    "bad_json", "bad_record", "no_text", "tombstone",
    "too_large", "too_deep", "too_many_turns", "unsupported_format", "model_error",
)  # fmt: skip
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)
_SCORES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1)
_SHARES = (0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1)

disable_created_metrics()


def restart_counter(registry: CollectorRegistry) -> Counter:
    about = "Processes that died, and that their server replaced."
    return Counter("process_restarts", about, namespace=PREFIX, registry=registry)


class _Capped:
    """The first few values keep their names; all later ones are `other`. A private one is hashed."""

    def __init__(self, limit: int, pseudonyms: Pseudonyms) -> None:
        self._limit, self._pseudonyms = limit, pseudonyms
        self._labels: dict[str, str] = {}

    def __call__(self, value: str | None) -> str:
        if not value:
            return "none"
        if value not in self._labels and len(self._labels) < self._limit:
            self._labels[value] = self._label(value)
        return self._labels.get(value, "other")

    def _label(self, value: str) -> str:
        if is_hash(hashed := self._pseudonyms.of(value)):
            return hashed
        # Metrics need no API key, so a phone or account number is masked too. A model's date is shorter.
        hidden = mask(value, 0, MAX_LABEL)
        return hidden if hidden.count(MASK) > 8 else value[:MAX_LABEL]


class _AppSeries:
    """One app's series, all started at zero so that Prometheus sees their first rise."""

    def __init__(self, metrics: "Metrics", app: str) -> None:
        def start(family: Any, *values: tuple[str, ...]) -> dict[Any, Any]:
            return {key if key[1:] else key[0]: family.labels(app, *key) for key in product(*values)}

        self.app = app
        self.records = start(metrics.records, OUTCOMES)
        self.alerts = start(metrics.alerts, (*BASES, "unknown"), get_args(Role))
        self.triggers = start(metrics.triggers, get_args(Reason))
        self.gaps = start(metrics.gaps, get_args(Gap))
        self.headlines = start(metrics.headlines, SENTIMENTS)
        self.bias_score = metrics.bias_score.labels(app)
        self.bias_ratio = metrics.bias_ratio.labels(app)
        self.finance_share = metrics.finance_share.labels(app)
        self.responses = metrics.responses.labels(app)
        self.actions = start(metrics.actions, ACTIONS)
        self.suppressed = start(metrics.suppressed, SUPPRESSED)
        for name, categories in metrics.detectors.items():
            metrics.scores.labels(app, name)
            start(metrics.findings, (name,), get_args(FindingAction))
            start(metrics.detector_alerts, (name,), categories or (NONE,))


class Metrics:
    def __init__(self, pseudonyms: Pseudonyms | None = None) -> None:
        pseudonyms = pseudonyms or Pseudonyms()
        self.registry = CollectorRegistry()
        self.lag: Callable[[], Mapping[tuple[str, int], int]] = dict
        self.kafka_contact: float | None = None  # a worker's, in seconds since the epoch
        self._monitor: Monitor | None = None
        self._app, self._model = _Capped(MAX_APPS, pseudonyms), _Capped(MAX_MODELS, pseudonyms)
        self._series: dict[str, _AppSeries] = {}
        self.detectors: dict[str, tuple[str, ...]] = {}  # each one's categories, once a monitor is watched
        shared: dict[str, Any] = {"namespace": PREFIX, "registry": self.registry}
        counter = self.counter

        def histogram(name: str, text: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(name, text, labels, buckets=buckets, **shared)

        self.records = counter("records", "Records, by outcome.", "app", "outcome")
        self.model_records = counter("model_records", "Records, by chatbot model.", "model", "outcome")
        self.responses = counter("responses", "Records with a response, which could trigger.", "app")
        self.alerts = counter("alerts", "Bias alerts raised.", "app", "basis", "role")
        self.actions = counter("actions", "Scored records, by the policy's action.", "app", "action")
        self.findings = counter("findings", "Findings, resent ones included.", "app", "detector", "action")
        self.detector_alerts = counter("detector_alerts", "Alerts raised.", "app", "detector", "category")
        self.suppressed = counter("suppressed_alerts", "Findings that had already alerted.", "app", "reason")
        self.triggers = counter("rag_triggers", "Reasons given by RAG triggers.", "app", "reason")
        self.searches = counter("searches", "Searches of the document index.", "outcome")
        self.gaps = counter("gaps", "Records with something that was not judged.", "app", "gap")
        self.headlines = counter("headlines", "Headlines, by sentiment.", "app", "sentiment")
        self.dead_letters = counter("dead_letters", "Records that could not be scored.", "cause")
        self.passed_over = counter("passed_over", "OTLP spans and log records without chat content.")
        self.tokens = counter("tokens", "Tokens in the windows that were scored.")
        self.model_faults = counter("model_faults", "Failed calls of the model.", "kind")
        self.publish_retries = counter("publish_retries", "Writes that Kafka refused, to be tried again.")
        self.refused_events = counter("refused_events", "Events refused for good.", "kind", "outcome")
        self.skipped = counter("skipped_records", "Offsets that Kafka deleted unread.", "topic")
        self.webhook_posts = counter("webhook_posts", "Alerts for the webhook, by outcome.", "outcome")
        self.scores = histogram("detector_score", "Score of each part.", _SCORES, "app", "detector")
        self.bias_score = histogram("bias_score", "Bias score of each part.", _SCORES, "app")
        self.bias_ratio = histogram("bias_ratio", "Bias ratio of each part.", _SHARES, "app")
        self.finance_share = histogram("finance_share", "Finance share of each part.", _SHARES, "app")
        self.latency = histogram("latency_seconds", "From a record's arrival to its last output.", _SECONDS)
        self.batch_windows = histogram("batch_windows", "Windows a pass.", tuple(2**n for n in range(12)))
        self.batch_tokens = histogram("batch_tokens", "Tokens a pass.", tuple(2**n for n in range(4, 18)))
        stages = histogram("stage_seconds", "Time in each stage.", _SECONDS, "stage")
        self.stages = {stage: stages.labels(stage) for stage in STAGES}
        self.backlog = Gauge("backlog_records", "Records waiting for the model.", **shared)
        Gauge("processes", "Processes that do this server's work.", **shared).set(1)
        restart_counter(self.registry)
        for family, values in (
            (self.dead_letters, CAUSES),
            (self.searches, SEARCHES),
            (self.model_faults, ("error", "out_of_memory")),
            (self.webhook_posts, ("delivered", "failed", "dropped")),
        ):
            for value in values:
                family.labels(value)
        self._of(None)
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(name, text, labels, namespace=PREFIX, registry=self.registry)

    def watch(self, monitor: "Monitor") -> None:
        """Report this monitor's profile, device memory and drift at each scrape."""
        self._monitor = monitor
        self.detectors = {name: tuple(spec.categories) for name, spec in monitor.detectors.items()}
        self._series = {app: _AppSeries(self, app) for app in self._series}
        self.backlog.set_function(lambda: monitor.engine.backlog)

    def observe_pass(self, windows: int, tokens: int, seconds: float) -> None:
        self.batch_windows.observe(windows)
        self.batch_tokens.observe(tokens)
        self.tokens.inc(tokens)
        self.stages["model"].observe(seconds)

    def observe_verdict(self, verdict: Verdict, app: str | None, model: str | None) -> None:
        series = self._of(app)
        outcome = "error" if verdict.flagged is None else "flagged" if verdict.flagged else "clean"
        series.records[outcome].inc()
        if model:
            self.model_records.labels(self._model(model), outcome).inc()
        if verdict.status == "scored":
            shadowed = verdict.blocked_by and verdict.action == "allow"
            series.actions["would_block" if shadowed else verdict.action].inc()
        for finding in verdict.findings:
            self.findings.labels(series.app, finding.detector, finding.action).inc()
        for part in verdict.parts:
            for detector, score in part.scores.items():
                self.scores.labels(series.app, detector).observe(score)
            series.bias_score.observe(part.bias.score)
            series.bias_ratio.observe(part.bias.ratio)
            series.finance_share.observe(part.finance.share)
        for gap in verdict.gaps:
            series.gaps[gap].inc()
        if verdict.rag:
            series.responses.inc()
            for reason in verdict.rag.reasons:
                series.triggers[reason].inc()
        if verdict.headline and verdict.headline.sentiment in series.headlines:
            series.headlines[verdict.headline.sentiment].inc()

    def observe_alert(self, app: str | None, detector: str, category: str | None, role: Role) -> None:
        series = self._of(app)
        self.detector_alerts.labels(series.app, detector, category or NONE).inc()
        if detector == BIAS:
            series.alerts[category if category in BASES else "unknown", role].inc()

    def observe_suppressed(self, app: str | None, reason: str) -> None:
        self._of(app).suppressed[reason].inc()

    def _of(self, app: str | None) -> _AppSeries:
        label = self._app(app)
        if label not in self._series:
            self._series[label] = _AppSeries(self, label)
        return self._series[label]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        lag = {(topic, str(partition)): behind for (topic, partition), behind in self.lag().items()}
        yield _gauge("consumer_lag_records", "Offsets not yet finished.", lag, "topic", "partition")
        if (contact := self.kafka_contact) is not None:
            yield _gauge("kafka_last_contact_timestamp_seconds", "When Kafka last answered.", {(): contact})
        if (monitor := self._monitor) is None:
            return
        about = {(monitor.version, str(monitor.device)): 1}
        yield _gauge("profile_info", "The profile in use.", about, "profile", "device")
        thresholds = {(name,): rule.threshold for name, rule in monitor.policy().rules.items()}
        yield _gauge(
            "detector_threshold", "Each threshold, where no app's replaces it.", thresholds, "detector"
        )
        if (BIAS,) in thresholds:
            yield _gauge("bias_threshold", "The bias threshold in force.", {(): thresholds[BIAS,]})
        yield _gauge("device_memory_bytes", "Memory held on the model's device.", {(): _memory(monitor)})
        if (drift := monitor.engine.runner.drift.report()) is None:
            return
        for name, text, value in (
            ("reconstruction_error", "The SAE's error on recent traffic.", drift.reconstruction_error),
            ("reference_error", "The SAE's error on the profile's reference.", drift.reference_error),
            ("distance", "Distance of feature frequencies from the reference.", drift.distance),
        ):
            yield _gauge(f"drift_{name}", text, {(): value})
        movers = {(str(feature), label): ratio for feature, label, ratio in drift.movers}
        yield _gauge("drift_feature_log2_ratio", "The features that moved most.", movers, "feature", "label")


def _gauge(name: str, text: str, samples: Mapping[Any, float], *labels: str) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"{PREFIX}_{name}", text, labels=labels)
    for values, value in samples.items():
        family.add_metric(values, value)
    return family


def _memory(monitor: "Monitor") -> int:
    if monitor.device.type == "cuda":
        import torch

        return int(torch.cuda.memory_reserved(monitor.device))
    import psutil

    return int(psutil.Process().memory_info().rss)
