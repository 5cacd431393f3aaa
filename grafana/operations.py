"""For the person on call: are the workers up, and do they keep up?"""

from grafana.panels import (
    APP,
    dashboard,
    firing,
    graph,
    percentiles,
    quantile,
    rate,
    share,
    stat,
    table,
    total,
)

# In a rebalance, two workers can report one partition.
LAG = 'max by (topic, partition) (sae_monitor_consumer_lag_records{job="sae-monitor"})'
ERRORS = total("records_total", where=f'{APP}, outcome="error"')
SEARCHING = 'stage="retrieval"'
IN_PASSES = rate("stage_seconds_sum", "instance", 'stage="model"')

# fmt: off
NOW = [
    [
        stat("Workers", "Workers that have their model and their topics.", "none",
             'count(sae_monitor_profile_info{job="sae-monitor"}) or vector(0)'),
        stat("Records", "Records of the chosen apps finished a second.", "cps",
             rate("records_total", where=APP)),
        stat("Lag", "Records not yet finished. Only live workers report it.", "short", f"sum({LAG})"),
        stat("Dead letters", "Records of the chosen apps that could not be scored, in this time range.",
             "short", f"round({ERRORS})"),
    ],
    [
        firing("operations"),
        table("Profiles", "More than one row means that a rollout is under way, or stuck.",
              "count by (profile, device) (sae_monitor_profile_info)", "servers"),
    ],
]
FLOW = [
    [
        graph("Records by outcome", "Records of the chosen apps. An error is a dead letter.", "cps",
              {"{{outcome}}": rate("records_total", "outcome", APP)}),
        graph("Lag by partition", "One partition far above the rest has a hot key or a stuck worker.",
              "short", {"{{topic}} {{partition}}": LAG}),
        graph("Records by worker", "An idle worker has no partition, or is stuck.", "cps",
              {"{{instance}}": rate("records_total", "instance", APP)}),
    ],
    [
        graph("End-to-end latency", "From a record's Kafka timestamp until its last output is stored.", "s",
              percentiles("latency_seconds")),
        graph("Latency by stage, p95", "Waiting for a pass, the pass, a search, and a write to Kafka.", "s",
              {"{{stage}}": quantile(0.95, "stage_seconds", "stage")}),
        graph("Waiting for the model", "Records that a server holds and has not scored yet.", "short",
              {"{{instance}}": "sae_monitor_backlog_records"}),
    ],
]
MODEL = [
    [
        graph("Model busy", "The share of each process's time spent in passes. Near 100%, add workers.",
              "percentunit", {"{{instance}}": f"{IN_PASSES} / sum by (instance) (sae_monitor_processes)"}),
        graph("Tokens", "Tokens scored a second, cached windows included.", "cps",
              {"{{instance}}": rate("tokens_total", "instance")}),
        graph("Batch size", "The mean size of a pass. It grows with load.", "short",
              {name: f"{rate(f'batch_{name}_sum')} / {rate(f'batch_{name}_count')}"
               for name in ("tokens", "windows")}),
        graph("Device memory", "Reserved on the GPU; on a CPU, the resident memory.", "bytes",
              {"{{instance}}": "sae_monitor_device_memory_bytes"}),
    ],
]
RETRIEVAL = [
    [
        graph("Searches by outcome", "With `no_index` or `unavailable`, a trigger goes out with no passages.",
              "cps", {"{{outcome}}": rate("searches_total", "outcome")}),
        graph("Search time", "The time for one batch of searches.", "s",
              percentiles("stage_seconds", SEARCHING)),
        graph("Searches in a batch", "Triggers that come during a search share the next one.", "short",
              {"mean": share(rate("searches_total"), rate("stage_seconds_count", where=SEARCHING))}),
    ],
]
FAULTS = [
    [
        graph("Dead letters by cause", "Records that could not be scored, of every app.", "cps",
              {"{{cause}}": rate("dead_letters_total", "cause")}),
        graph("Retried faults", "Failed calls of the model, and writes that Kafka refused.", "cps",
              {"model: {{kind}}": rate("model_faults_total", "kind"),
               "write refused": rate("publish_retries_total")}),
        graph("Webhook posts", "A failed or dropped alert is still on the alerts topic.", "cps",
              {"{{outcome}}": rate("webhook_posts_total", "outcome")}),
        graph("Processes", "Each server's working processes. A dip is one that was replaced.", "none",
              {"{{instance}}": "sae_monitor_processes"}),
    ],
]
# fmt: on

DASHBOARD = dashboard(
    "operations",
    "Whether the workers are up and keep up. App narrows only the panels that count records.",
    {"Now": NOW, "Flow": FLOW, "Model": MODEL, "Retrieval": RETRIEVAL, "Faults": FAULTS},
)
