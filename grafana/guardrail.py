"""For the person on call: does the guardrail answer, what does it block, and are its events safe?"""

from grafana.panels import APP, bars, dashboard, graph, percentiles, rate, share, stat, total

JOB = 'job="sae-monitor-guardrail"'
CHOSEN = f"{JOB}, {APP}"
CHECKS = f'{JOB}, endpoint!~"review|other"'
FAILED = f'{CHECKS}, status=~"[45].."'
BLOCKED, WOULD_BLOCK = (f'{CHOSEN}, action="{action}"' for action in ("block", "would_block"))


def share_by_app(action: str) -> dict[str, str]:
    return {"{{app}}": f"{rate('actions_total', 'app', action)} / {rate('actions_total', 'app', CHOSEN)}"}


# fmt: off
NOW = [
    [
        stat("Guardrails", "Guardrails that have their model.", "none",
             f"count(sae_monitor_profile_info{{{JOB}}}) or vector(0)"),
        stat("Blocked", "Records that the policy blocked in this time range.", "short",
             f"round({total('actions_total', where=BLOCKED)})"),
        stat("Would be blocked", "Records that only shadow mode let through, in this time range.", "short",
             f"round({total('actions_total', where=WOULD_BLOCK)})"),
        stat("Failed checks", "Requests that got an error and no verdict, in this time range.", "short",
             f"round({total('http_requests_total', where=FAILED)})"),
    ],
]
BLOCKS = [
    [
        graph("Blocked by app", "The share of each app's records that were blocked.", "percentunit",
              share_by_app(BLOCKED)),
        graph("Would be blocked by app", "The share that would be blocked if shadow mode were turned off.",
              "percentunit", share_by_app(WOULD_BLOCK)),
        bars("Blocking findings", "Findings whose action is to block, in this time range, shadowed or not.",
             "{{detector}}", total("findings_total", "detector", BLOCKED)),
    ],
]
REQUESTS = [
    [
        graph("Checks by endpoint", "Requests a second, with any status.", "cps",
              {"{{endpoint}}": rate("http_requests_total", "endpoint", CHECKS)}),
        graph("Latency", "From a record's arrival until its events are on disk.", "s",
              percentiles("latency_seconds", JOB)),
    ],
    [
        graph("Errors by status", "The share of requests. 4xx is the caller's fault, and 5xx the server's.",
              "percentunit",
              {"{{status}}": share(rate("http_requests_total", "status", FAILED),
                                   rate("http_requests_total", where=CHECKS))}),
        graph("Dropped checks", "Checks that ended before their reply.", "cps",
              {"{{reason}}": rate("cancelled_checks_total", "reason", JOB)}),
        graph("Answers without their prompt", "At LiteLLM's generic endpoint. The guardrail class has none.",
              "cps", {"{{instance}}": rate("unpaired_responses_total", "instance", JOB)}),
    ],
]
STORAGE = [
    [
        graph("Outbox", "Events that wait on disk because Kafka does not take them. It should be zero.",
              "short", {"{{instance}}": f"sae_monitor_outbox_events{{{JOB}}}"}),
        graph("Unstored events", "Events that the disk refused. A restart loses the held ones.",
              "cps", {"{{outcome}}": rate("unstored_events_total", "outcome", JOB)}),
    ],
]
# fmt: on

DASHBOARD = dashboard(
    "guardrail",
    "What the guardrails block, and whether they answer and store their events. App narrows only the blocks.",
    {"Now": NOW, "Blocks": BLOCKS, "Requests": REQUESTS, "Storage": STORAGE},
)
