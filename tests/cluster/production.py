"""Installs the values for production, cuts off a node under 200 bots that trade, and then upgrades and rolls back."""

import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from checks import require, say, wait_for
from kube import CHART, Json, Namespace, run, secret_variable
from pods import Pods

RELEASE = "prod"
PLAYERS = 200
COMMITS_BACK_MS_MAX = 15_000
SERVICES = ("gate", "base", "game-cell", "pathfinding", "persistence")
STORES = ("etcd", "postgresql", "redis")


@contextmanager
def _labelled(namespace: Namespace, nodes: list[str]) -> Iterator[dict[str, str]]:
    """Yields a nodeSelector for just these nodes."""
    namespace.kubectl("label", "nodes", *nodes, f"{namespace.name}=services")
    try:
        yield {namespace.name: "services"}
    finally:
        namespace.kubectl("label", "nodes", *nodes, f"{namespace.name}-")


@contextmanager
def _cut_off(switch: Path, node: str) -> Iterator[None]:
    run(str(switch), "cut", node)
    try:
        yield
    finally:
        run(str(switch), "reconnect", node)


def _nodes(namespace: Namespace) -> list[str]:
    """Those that take any pod."""
    found = json.loads(namespace.kubectl("get", "nodes", "--output=json"))["items"]
    return sorted(node["metadata"]["name"] for node in found if not node["spec"].get("taints"))


def _ctl(namespace: Namespace, pods: Pods, node: str, command: str) -> Json:
    """Asks the persistence pod on this node."""
    pod = next(pod for pod in pods.of(f"{RELEASE}-persistence") if pod.node == node)
    return json.loads(namespace.kubectl("exec", pod.name, "--", "cellmesh", "ctl", command, "--json"))


def _await_both_at_work(namespace: Namespace, pods: Pods, survivor: str) -> None:
    """Waits for two ready pods of each service. The survivor is asked, for a pod that was cut off has an old view."""

    def settled() -> bool:
        by_service = {service: pods.of(f"{RELEASE}-{service}") for service in SERVICES}
        if not all(len(two) == 2 and all(pod.ready for pod in two) for two in by_service.values()):
            return False
        members = {pod["name"] for pod in _ctl(namespace, pods, survivor, "pods")}
        owners = {shard["owner"] for shard in _ctl(namespace, pods, survivor, "shards")}
        are_members = members == {pod.name for two in by_service.values() for pod in two}
        return are_members and all(pod.name in owners for pod in by_service["base"])

    wait_for("two pods of each service in the world, and shards on both base pods", settled, period=1)


def _start_traders(namespace: Namespace, pods: Pods, image: str, node: str) -> None:
    namespace.admit("traders", to=[RELEASE])
    namespace.start_pod(
        "traders",
        image,
        "traders",
        f"--gate=ws://{RELEASE}-gate:7700/ws",
        f"--database-url=postgres://cellmesh@{RELEASE}-postgresql:5432/cellmesh?sslmode=disable",
        f"--players={PLAYERS}",
        instance="traders",
        env=[secret_variable("PGPASSWORD", f"{RELEASE}-postgresql", "password")],
        node=node,
    )
    pod = pods.named("traders")
    wait_for("the traders to start", lambda: pod.started)

    def trading() -> bool:
        log = namespace.log("traders")
        require(pod.exit_code is None, f"the traders ended at once:\n{log}")
        return "trading" in log.splitlines()

    wait_for(f"{PLAYERS} bots to trade", trading, period=1)


def _lose_node(namespace: Namespace, pods: Pods, switch: Path, victim: str) -> Json:
    held = [pod.workload for name in SERVICES + STORES for pod in pods.of(f"{RELEASE}-{name}") if pod.node == victim]
    require(held == [f"{RELEASE}-{service}" for service in SERVICES], f"{victim} holds {held}")

    with _cut_off(switch, victim):
        cut_at_ms = time.time_ns() // 1_000_000
        namespace.kubectl("exec", "traders", "--", "sh", "-c", f"echo {cut_at_ms} >/proc/1/fd/0")
        say(f"{victim} is cut off, with a pod of each service")
        return pods.report_of("traders", seconds=180, exit_code=None)


def _require_no_loss(report: Json) -> None:
    require(report["players"] == PLAYERS and report["trades_acknowledged"] > PLAYERS, f"too few traded: {report}")
    require(report["resumes"] > 0, f"no bot had to leave its gate, so the cut did nothing: {report}")
    require(report["trades_lost"] == report["players_lost"] == 0 and not report["problems"], f"a loss: {report}")
    back_ms = report["commits_back_ms"]
    require(back_ms is not None and back_ms <= COMMITS_BACK_MS_MAX, f"commits were back too late: {report}")
    say(f"every bot had committed again {back_ms} ms after the cut; no trade and no player was lost")


def _upgrade_and_roll_back(namespace: Namespace) -> None:
    """Neither may undo what an operator has changed since the install."""
    namespace.scale(f"{RELEASE}-pathfinding", 3)
    patch = {"stringData": {"token": secrets.token_hex(16)}}
    namespace.kubectl("patch", f"secret/{RELEASE}-admin", "--patch-file=/dev/stdin", stdin=json.dumps(patch))
    before = namespace.secrets(RELEASE)

    upgrade = ("upgrade", RELEASE, str(CHART), "--reuse-values", "--set=pathfinding.resources.requests.memory=100Mi")
    for command in (upgrade, ("rollback", RELEASE, "1")):
        namespace.helm(*command)
        replicas = namespace.kubectl("get", f"deployment/{RELEASE}-pathfinding", "-o=jsonpath={.spec.replicas}")
        require(replicas == "3", f"helm {command[0]} changed 3 replicas to {replicas}")
        require(namespace.secrets(RELEASE) == before, f"helm {command[0]} changed a secret")
    say("a kubectl scale and a changed secret have outlasted an upgrade and a rollback")


def check(namespace: Namespace, pods: Pods, image: str, switch: Path, report_file: Path) -> None:
    """`switch` is a program that takes `cut NODE` and `reconnect NODE`."""
    nodes = _nodes(namespace)
    require(len(nodes) >= 3, f"losing a node takes three, and the cluster has {nodes}")
    # Two replicas on two nodes leave a pod of each service on either. The stores and the bots have the third.
    safe, survivor, victim = nodes[:3]
    on_safe = {"nodeSelector": {"kubernetes.io/hostname": safe}}

    with _labelled(namespace, [survivor, victim]) as selector:
        servers: Json = dict.fromkeys((*STORES, "jaeger"), on_safe)
        namespace.install(
            RELEASE, image, CHART / "values-production.yaml", game="bazaar", nodeSelector=selector, **servers
        )
        _await_both_at_work(namespace, pods, survivor)
        _start_traders(namespace, pods, image, safe)
        report = {"nodes": len(nodes)} | _lose_node(namespace, pods, switch, victim)
        report_file.write_text(json.dumps(report, indent=2) + "\n")
        _require_no_loss(report)
        _await_both_at_work(namespace, pods, survivor)
        say(f"{victim} is back, and its pods are in the world again")
        _upgrade_and_roll_back(namespace)
