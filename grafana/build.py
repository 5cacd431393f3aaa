"""Write the dashboards' JSON: `python -m grafana.build`."""

import json
from pathlib import Path

from grafana import guardrail, operations, risk

FOLDER = Path(__file__).parent / "dashboards"
DASHBOARDS = {"guardrail": guardrail.DASHBOARD, "operations": operations.DASHBOARD, "risk": risk.DASHBOARD}


def main() -> None:
    for name, dashboard in DASHBOARDS.items():
        path = FOLDER / f"{name}.json"
        path.write_text(json.dumps(dashboard, indent=1) + "\n", "utf-8")
        print(f"wrote {path}")


if __name__ == "__main__":
    main()
