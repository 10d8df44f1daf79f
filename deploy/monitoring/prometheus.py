"""The alert rules, the dashboard's queries, and promtool."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[2]
ALERTS = ROOT / "helm/cellmesh/monitoring/alerts.yaml"
DASHBOARD = ROOT / "helm/cellmesh/monitoring/dashboard.json"


def alerts() -> list[dict[str, Any]]:
    return [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]


def dashboard_queries() -> list[str]:
    """With the variables filled in, as Grafana would send them."""
    panels = json.loads(DASHBOARD.read_text())["panels"]
    queries = [target["expr"] for panel in panels if panel["type"] != "row" for target in panel["targets"]]
    return [query.replace("$job", "cellmesh").replace("$__rate_interval", "1m") for query in queries]


def promtool(*command: str, document: dict[str, Any]) -> None:
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        yaml.safe_dump(document, file)
        done = subprocess.run(["promtool", *command, file.name], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
