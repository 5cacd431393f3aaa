"""For compliance: what is being found, what is not being judged, and whether the profile still fits."""

from grafana.panels import (
    APP,
    DETECTOR,
    bars,
    dashboard,
    firing,
    graph,
    heatmap,
    rate,
    share,
    stat,
    table,
    total,
)

FLAGGED = f'{APP}, outcome="flagged"'
BLOCKED, WOULD_BLOCK = (f'{APP}, action="{action}"' for action in ("block", "would_block"))
BY_MODEL = rate("model_records_total", "model", 'outcome="flagged"')
CLAIMS = f'{APP}, detector="unsupported_claim"'
CONTRADICTED, UNCHECKED = f'{CLAIMS}, category="contradicted"', f'{APP}, gap="unchecked_claim"'


def queue(gauge: str, where: str = "", by: str = "") -> str:
    """Read the queue that reviewers work in: that of `review` if there is one, or else a guardrail's own."""
    review, guardrail = (
        f'max by ({by}) (sae_monitor_review_{gauge}{{job="sae-monitor-{job}"{where and ", "}{where}}})'
        for job in ("review", "guardrail")
    )
    return f'{review} or {guardrail} unless on () last_over_time(up{{job="sae-monitor-review"}}[7d])'


# fmt: off
SUMMARY = [
    [
        stat("Alerts", "Findings sent for review in this time range. The review queue has exact counts.",
             "short", f"round({total('detector_alerts_total', where=APP)})"),
        stat("Blocked", "Records that the policy blocked in this time range.", "short",
             f"round({total('actions_total', where=BLOCKED)})"),
        stat("Would be blocked", "Records that only shadow mode let through, in this time range.", "short",
             f"round({total('actions_total', where=WOULD_BLOCK)})"),
        stat("Gaps", "Records with something that was not judged, in this time range; once for each gap.",
             "short", f"round({total('gaps_total', where=APP)})"),
    ],
    [
        firing("risk"),
        bars("Findings by detector", "Findings of any action in this time range, resent ones included.",
             "{{detector}}", total("findings_total", "detector", APP)),
        graph("Blocks", "The share of scored records that were blocked, or would be without shadow mode.",
              "percentunit",
              {"blocked": f"{rate('actions_total', where=BLOCKED)} / {rate('actions_total', where=APP)}",
               "would be blocked": f"{rate('actions_total', where=WOULD_BLOCK)} "
                                   f"/ {rate('actions_total', where=APP)}"}),
    ],
]
QUEUE = [
    [
        stat("Open alerts", "Alerts that no reviewer has decided yet.", "short",
             queue("alerts", 'status="open"')),
        stat("Escalated alerts", "Alerts that wait for a second decision.", "short",
             queue("alerts", 'status="escalated"')),
        stat("Oldest open alert", "The time since the oldest open alert was raised.", "s",
             queue("oldest_open_seconds")),
    ],
    [
        graph("Alerts by status", "A rising count of open alerts means that reviewers are falling behind.",
              "short", {"{{status}}": queue("alerts", by="status")}),
        graph("Age of the oldest open alert", "It falls to zero when no alert is open.", "s",
              {"age": queue("oldest_open_seconds")}),
    ],
]
UNSUPPORTED_CLAIMS = [
    [
        graph("Answers checked", "Checked answers for each record with an answer. Only an answer that has a "
              "source is checked, and resent history counts again.", "percentunit",
              {"checked": share(rate("detector_score_count", where=CLAIMS),
                                rate("responses_total", where=APP))}),
        graph("Contradictions by app", "Alerts for a contradicted claim, for each checked answer.",
              "percentunit",
              {"{{app}}": f"{rate('detector_alerts_total', 'app', CONTRADICTED)} "
                          f"/ {rate('detector_score_count', 'app', CLAIMS)}"}),
        graph("Claims not checked", "Records a second whose claims were too many, or whose model failed.",
              "cps", {"{{app}}": rate("gaps_total", "app", UNCHECKED)}),
    ],
]
EACH_DETECTOR = [
    [
        graph("Findings", "Findings for each turn that this detector read, by their action.", "percentunit",
              {"{{action}}": share(rate("findings_total", "action", DETECTOR),
                                   rate("detector_score_count", where=DETECTOR))}),
        bars("Alerts by category", "In this time range. A detector whose action is log raises none.",
             "{{category}}", total("detector_alerts_total", "category", DETECTOR)),
        heatmap("Score", "Turns by score. Many near the threshold make findings less certain.", "none",
                "detector_score", DETECTOR),
    ],
]
BIAS = [
    [
        stat("Bias alerts", "Biased sentences sent for review in this time range.", "short",
             f"round({total('alerts_total', where=APP)})"),
        stat("Flagged", "The share of records with a flagged turn, in this time range.", "percentunit",
             f"{total('records_total', where=FLAGGED)} / {total('records_total', where=APP)}"),
        stat("Threshold", "The bias threshold in force; the highest, if workers differ.", "none",
             "max(sae_monitor_bias_threshold)"),
    ],
    [
        graph("Flagged by app", "The share of records with a flagged turn.", "percentunit",
              {"{{app}}": f"{rate('records_total', 'app', FLAGGED)} / {rate('records_total', 'app', APP)}"}),
        graph("Flagged by chatbot model", "The same share, for records of any app that name their model.",
              "percentunit", {"{{model}}": f"{BY_MODEL} / {rate('model_records_total', 'model')}"}),
    ],
    [
        bars("Alerts by speaker", "A response is the chatbot's own words; a prompt is the user's.",
             "{{role}}", total("alerts_total", "role", APP)),
        heatmap("Bias ratio", "Turns by their share of active features that are bias features.",
                "percentunit", "bias_ratio"),
    ],
]
COVERAGE = [
    [
        graph("RAG triggers", "The share of answers that need grounding. One can give both reasons.",
              "percentunit",
              {"{{reason}}": share(rate("rag_triggers_total", "reason", APP),
                                   rate("responses_total", where=APP))}),
        heatmap("Finance share", "Turns by their share of activation on finance features.", "percentunit",
                "finance_share"),
    ],
    [
        graph("Not judged", "The share of records with each gap. Any finding in such text can be missed.",
              "percentunit",
              {"{{gap}}": share(rate("gaps_total", "gap", APP), rate("records_total", where=APP))}),
        graph("Headline sentiment", "Headlines a second.", "cps",
              {"{{sentiment}}": rate("headlines_total", "sentiment", APP)}),
    ],
]
DRIFT = [
    [
        graph("Feature distance",
              "Jensen-Shannon divergence of feature frequencies from the profile's reference, 0 to 1. "
              "It appears once a worker has read 5,000 tokens of new chat.",
              "none", {"{{instance}}": "sae_monitor_drift_distance"}),
        graph("Reconstruction error", "What the SAE leaves unexplained, on recent traffic and as fitted.",
              "percentunit",
              {"{{instance}}": "sae_monitor_drift_reconstruction_error",
               "reference": "max(sae_monitor_drift_reference_error)"}),
        table("Features that moved most", "+1 is twice as frequent as in the reference, and -1 half. "
              "Labels are machine-made.",
              "sort_desc(avg by (feature, label) (sae_monitor_drift_feature_log2_ratio))", "log2 ratio"),
    ],
]
# fmt: on

DASHBOARD = dashboard(
    "risk",
    "Findings and blocks, the review queue, grounding, text that was not judged, and drift.",
    {
        "Summary": SUMMARY,
        "Review queue, over all apps": QUEUE,
        "Detector: $detector": EACH_DETECTOR,
        "Bias in detail": BIAS,
        "Unsupported claims": UNSUPPORTED_CLAIMS,
        "Grounding and coverage": COVERAGE,
        "Drift, over all apps": DRIFT,
    },
)
