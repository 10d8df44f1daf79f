"""When each alert fires and when it does not, by the promtool on PATH."""

import re
import unittest
from typing import Any

from prometheus import ALERTS, ROOT, alerts, promtool

# Series, as their selectors and their samples in promtool's notation, one a minute.
Series = dict[str, str]

MARKERS = {
    "gate": "connections",
    "base": "shards",
    "game-cell": "shards",
    "pathfinding": "path_seconds_count",
    "persistence": "sql_seconds_count",
}

# A gauge that has changed in the last sample alone.
JUST_FELL = "1x19 0"
JUST_ROSE = "0x19 1"


def selector(name: str, **labels: str) -> str:
    pairs = {"job": "cellmesh/games/demo", "instance": "pod"} | labels
    return name + "{" + ",".join(f'{key}="{value}"' for key, value in pairs.items()) + "}"


def world(*, without: str = "") -> Series:
    present = {selector(f"cellmesh_{name}", service=it): "0x20" for it, name in MARKERS.items() if it != without}
    return present | {selector("up"): "1x20"}


def gauge(name: str, samples: str, **labels: str) -> Series:
    return {selector(f"cellmesh_{name}", **labels): samples}


def readiness(*samples: str, service: str = "gate") -> Series:
    """Takes the samples of each of a service's pods."""
    return {selector("cellmesh_ready", service=service, instance=f"{service}-{n}"): it for n, it in enumerate(samples)}


def store_cases(store: str) -> tuple[list[Series], list[Series]]:
    return [gauge("store_up", "0x20", store=store)], [gauge("store_up", it, store=store) for it in ("1x20", JUST_FELL)]


def clock_cases(name: str) -> tuple[list[Series], list[Series]]:
    wrong = ("60x20", "-60x20", "0x17 86400 0 0")
    return [gauge(name, it) for it in wrong], [gauge(name, it) for it in ("1x20", "-1x20", "86400x9 0x10")]


def counter(name: str, per_second: float, **labels: str) -> Series:
    return {selector(f"cellmesh_{name}_total", **labels): f"0+{per_second * 60}x20"}


def burst(name: str, **labels: str) -> Series:
    """What a restart of a store or a pod leaves: a jump, a minute before the alerts are looked at."""
    return {selector(f"cellmesh_{name}_total", **labels): "0x18 5000 5000"}


def requests(per_second: float, outcome: str) -> Series:
    return counter("endpoint_requests", per_second, endpoint="shop", outcome=outcome)


def histogram(name: str, fast: float, slow: float, slow_percent: float, **labels: str) -> Series:
    counts = {str(fast): 100 - slow_percent, str(slow): 100, "+Inf": 100}
    return {selector(f"cellmesh_{name}_bucket", le=bound, **labels): f"0+{count}x20" for bound, count in counts.items()}


# What must raise each alert, and what must not. Each case is laid over a healthy world.
CASES: dict[str, tuple[list[Series], list[Series]]] = {
    "CellmeshPodDown": (
        [{selector("up", instance="other"): "0x20"}],
        [{selector("up", instance="other"): "1x17 0 0 0"}, {selector("up", job="shop"): "0x20"}],
    ),
    "CellmeshSavesFailing": ([counter("save_failures", 0.1)], [counter("save_failures", 0), burst("save_failures")]),
    "CellmeshCommitsSlow": (
        [histogram("commit_seconds", 0.8192, 1.6384, 5)],
        [histogram("commit_seconds", 0.8192, 1.6384, 0.5)],
    ),
    "CellmeshTicksSlow": (
        [histogram("step_seconds", 0.0256, 0.1024, 5, service="game-cell")],
        [
            histogram("step_seconds", 0.0256, 0.1024, 0.5, service="game-cell"),
            histogram("step_seconds", 0.0256, 0.1024, 5, service="base"),
        ],
    ),
    "CellmeshMovesFailing": (
        [counter("shard_moves", 0.1, outcome="failed")],
        [counter("shard_moves", 1, outcome="moved"), burst("shard_moves", outcome="failed")],
    ),
    "CellmeshGameErrors": ([counter("game_errors", 0.2)], [counter("game_errors", 0.05), burst("game_errors")]),
    "CellmeshEndpointFailing": (
        [requests(0.1, "failed"), requests(2, "failed") | requests(1, "answered")],
        [requests(1, "failed") | requests(2, "answered"), burst("endpoint_requests", outcome="failed")],
    ),
    "CellmeshInboxesFull": ([counter("inbox_overflows", 1)], [burst("inbox_overflows")]),
    "CellmeshLoginsQueued": (
        [counter("login_queue_seconds", 20)],
        [counter("login_queue_seconds", 5), burst("login_queue_seconds")],
    ),
    "CellmeshPlayersDropped": (
        [counter("closes", 0.2, code="unavailable")],
        [counter("closes", 9, code="timeout"), burst("closes", code="unavailable")],
    ),
    "CellmeshSocketsTurnedAway": (
        [counter("sockets_turned_away", 10)],
        [counter("sockets_turned_away", 1), burst("sockets_turned_away")],
    ),
    "CellmeshServiceUnready": (
        [readiness("0x20", "0x20") | readiness("1x20", service="base")],
        [readiness("1x20"), readiness(JUST_FELL, JUST_FELL)],
    ),
    "CellmeshPodUnready": ([readiness("0x20", "1x20")], [readiness("1x17 0 0 0", "1x20")]),
    "CellmeshSqlDown": store_cases("sql"),
    "CellmeshRedisDown": store_cases("redis"),
    "CellmeshEtcdUnreachable": store_cases("etcd"),
    "CellmeshEtcdMemberDown": (
        [gauge("etcd_members_unreachable", "1x20")],
        [gauge("etcd_members_unreachable", JUST_ROSE)],
    ),
    "CellmeshClockWrong": clock_cases("clock_skew_seconds"),
    "CellmeshSqlClockWrong": clock_cases("sql_clock_skew_seconds"),
    "CellmeshProtocolsDiffer": ([gauge("other_protocol_pods", "5x20")], [gauge("other_protocol_pods", JUST_ROSE)]),
    "CellmeshStaleMail": ([burst("stale_parcels")], [gauge("stale_parcels_total", "0 7x19")]),
    "CellmeshSqlWentBack": (
        [burst("sql_setbacks"), gauge("sql_setbacks_total", "_x17 9 9 9 9")],
        [gauge("sql_setbacks_total", it) for it in ("0 9x19", "_x17 0 0 0 0")],
    ),
    "CellmeshSqlTimeouts": ([counter("sql_timeouts", 0.1)], [burst("sql_timeouts")]),
    "CellmeshClientsOverloaded": ([counter("overloaded_calls", 1)], [burst("overloaded_calls")]),
    "CellmeshGateNearlyFull": (
        [gauge("connections", "950x20", service="gate") | gauge("connections_max", "1000x20", service="gate")],
        [gauge("connections", "850x20", service="gate") | gauge("connections_max", "1000x20", service="gate")],
    ),
    "CellmeshSocketsEvicted": ([counter("sockets_evicted", 1)], [burst("sockets_evicted")]),
    "CellmeshTombstonesHeld": ([gauge("tombstones", "3x20")], [gauge("tombstones", JUST_ROSE)]),
}
MISSING = "CellmeshServiceMissing"


def case(series: Series, *firing: str) -> dict[str, Any]:
    """Expects just these alerts after 20 minutes."""
    samples = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing]
    query = 'count by (alertname) (ALERTS{alertstate="firing"})'
    return {
        "name": f"{firing} from {sorted(series.items() - world().items())}",
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [{"expr": query, "eval_time": "20m", "exp_samples": samples}],
    }


class Alerts(unittest.TestCase):
    def run_cases(self, cases: list[dict[str, Any]]) -> None:
        promtool("test", "rules", document={"rule_files": [str(ALERTS)], "evaluation_interval": "1m", "tests": cases})

    def test_the_rules_are_valid(self) -> None:
        promtool("check", "rules", document={"groups": [{"name": "all", "rules": alerts()}]})

    def test_each_fires_alone_on_its_fault_and_not_on_less(self) -> None:
        self.assertEqual({rule["alert"] for rule in alerts()}, {*CASES, MISSING})
        faults = [case(world() | series, name) for name, (firing, _) in CASES.items() for series in firing]
        self.run_cases(faults + [case(world() | series) for _, quiet in CASES.values() for series in quiet])

    def test_a_missing_service_is_noticed_also_when_all_are(self) -> None:
        cases = [case(world(without=service), MISSING) for service in MARKERS]
        silent_neighbour = world() | {selector("up", job="cellmesh/games/other"): "1x20"}
        self.run_cases([case(world()), *cases, case(silent_neighbour, MISSING), case({}, MISSING)])

    def test_the_runbook_covers_just_these(self) -> None:
        covered = re.findall(r"^\| `(Cellmesh\w+)`", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
        self.assertCountEqual(covered, [rule["alert"] for rule in alerts()])
