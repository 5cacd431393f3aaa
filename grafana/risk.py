"""For compliance: what is being found, what is not being judged, and whether the profile still fits."""

from grafana.panels import APP, bars, dashboard, firing, graph, heatmap, rate, stat, table, total

FLAGGED = f'{APP}, outcome="flagged"'
BY_MODEL = rate("model_records_total", "model", 'outcome="flagged"')

# fmt: off
SUMMARY = [
    [
        stat("Bias alerts", "Turns sent for review in this time range. The review queue has exact counts.",
             "short", f"round({total('alerts_total', where=APP)})"),
        stat("Flagged", "The share of records with a flagged turn, in this time range.", "percentunit",
             f"{total('records_total', where=FLAGGED)} / {total('records_total', where=APP)}"),
        stat("Gaps", "Records with something that was not judged, in this time range; once for each gap.",
             "short", f"round({total('gaps_total', where=APP)})"),
        stat("Threshold", "The bias threshold in force; the highest, if workers differ.", "none",
             "max(sae_monitor_bias_threshold)"),
    ],
    [
        firing("risk"),
        bars("Alerts by basis", "The protected basis that the detector named, in this time range.",
             "{{basis}}", total("alerts_total", "basis", APP)),
        bars("Alerts by speaker", "A response is the chatbot's own words; a prompt is the user's.",
             "{{role}}", total("alerts_total", "role", APP)),
    ],
]
BIAS = [
    [
        graph("Flagged by app", "The share of records with a flagged turn.", "percentunit",
              {"{{app}}": f"{rate('records_total', 'app', FLAGGED)} / {rate('records_total', 'app', APP)}"}),
        graph("Flagged by chatbot model", "The same share, for records of any app that name their model.",
              "percentunit", {"{{model}}": f"{BY_MODEL} / {rate('model_records_total', 'model')}"}),
    ],
    [
        heatmap("Bias score", "Turns by score. Many near the threshold make flags less certain.", "none",
                "bias_score"),
        heatmap("Bias ratio", "Turns by their share of active features that are bias features.",
                "percentunit", "bias_ratio"),
    ],
]
COVERAGE = [
    [
        graph("RAG triggers", "The share of answers that need grounding. One can give both reasons.",
              "percentunit",
              {"{{reason}}": f"{rate('rag_triggers_total', 'reason', APP)} "
                             f"/ on () group_left {rate('responses_total', where=APP)}"}),
        heatmap("Finance share", "Turns by their share of activation on finance features.", "percentunit",
                "finance_share"),
    ],
    [
        graph("Not judged", "The share of records with each gap. Bias in such text can be missed.",
              "percentunit",
              {"{{gap}}": f"{rate('gaps_total', 'gap', APP)} "
                          f"/ on () group_left {rate('records_total', where=APP)}"}),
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
    "Bias findings, answers that need grounding, text that was not judged, and drift.",
    {"Summary": SUMMARY, "Bias": BIAS, "Grounding and coverage": COVERAGE, "Drift, over all apps": DRIFT},
)
