"""Installs the chart, then scales, upgrades and restarts it under 200 players, who must notice nothing.

Last, it kills a game pod under 200 more, who must stay in, and in further releases upgrades a game,
spreads one space over four pods, and cuts off a node.
"""

import argparse
import json
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import admin
import backup
import benchmark
import bots
import leaks
import production
import seamless
import traces
import upgrade
from browser import find_browser
from checks import Failure, require, say, wait_for
from kube import CHART, Json, Namespace, scratch_namespace
from pods import Pod, Pods
from world import World

SHARD_COUNTS = {"game-cell": 9, "base": 128}
FIRST_SHARD_SECONDS_MAX = 15
SERVICES = ("gate", "base", "game-cell", "pathfinding", "persistence")
STORES = ("etcd", "postgresql", "redis")


def scale_out(namespace: Namespace, world: World, service: str, replicas: int) -> list[float]:
    """Returns the seconds until each new pod had a shard."""
    [first] = world.settle(service, 1)
    namespace.scale(f"demo-{service}", replicas)
    waits = [world.seconds_to_first_shard(pod) for pod in world.settle(service, replicas) if pod is not first]
    say(f"{service} 1 -> {replicas}: the new pods had a shard {waits} s after they were ready")
    require(max(waits) <= FIRST_SHARD_SECONDS_MAX, f"a new {service} pod waited over {FIRST_SHARD_SECONDS_MAX} s")
    return waits


def scale_in(namespace: Namespace, world: World, service: str) -> None:
    namespace.scale(f"demo-{service}", 1)
    world.settle(service, 1)
    say(f"{service} is back to 1")


def await_replacement(world: World, old: list[Pod]) -> None:
    def replaced() -> bool:
        world.refresh()
        return all(pod.gone for pod in old)

    wait_for(f"{[pod.name for pod in old]} to be replaced", replaced, seconds=180)


def replace_game_pods(namespace: Namespace, pods: Pods, world: World) -> None:
    before = namespace.secrets("demo")
    old = pods.of("demo-game-cell")
    others = [pod for pod in pods.all() if pod not in old and not pod.stopping]
    namespace.helm("upgrade", "demo", str(CHART), "--reuse-values", "--set=gameCell.resources.requests.memory=200Mi")
    replicas = int(namespace.kubectl("get", "deployment/demo-game-cell", "-o=jsonpath={.spec.replicas}"))
    require(replicas == len(old), f"the upgrade changed {len(old)} replicas to {replicas}")
    require(namespace.secrets("demo") == before, "the upgrade changed a secret")
    await_replacement(world, old)
    world.settle("game-cell", replicas)
    require(not any(pod.stopping for pod in others), "the upgrade stopped a pod that it did not change")
    say(f"helm upgrade replaced {replicas} game-cell pods, and kept the scale and the secrets")


def restart(namespace: Namespace, pods: Pods, world: World) -> None:
    deployments = ("demo-game-cell", "demo-base", "demo-persistence")
    old = [pod for deployment in deployments for pod in pods.of(deployment)]
    namespace.kubectl("rollout", "restart", "deployment", *deployments)
    await_replacement(world, old)
    world.settle("game-cell", 1)
    world.settle("base", 1)
    say("game-cell, base and persistence restarted together")


def evict(namespace: Namespace, world: World) -> None:
    """What a node drain does: unlike a rollout, it stops the pod before there is another."""
    [pod] = world.settle("game-cell", 1)
    budget = "poddisruptionbudget/demo-game-cell"
    namespace.kubectl("wait", budget, "--for=jsonpath={.status.disruptionsAllowed}=1", "--timeout=30s")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}}
    url = f"/api/v1/namespaces/{namespace.name}/pods/{pod.name}/eviction"
    namespace.kubectl("create", f"--raw={url}", "--filename=-", stdin=json.dumps(eviction))
    await_replacement(world, [pod])
    world.settle("game-cell", 1)
    say("the only game-cell pod was evicted")


def restart_gates(namespace: Namespace, pods: Pods) -> None:
    old = pods.of("demo-gate")
    namespace.kubectl("rollout", "restart", "deployment/demo-gate")
    wait_for("the gates to be replaced", lambda: all(pod.gone for pod in old), seconds=180)
    say("the gates restarted")


def kill(namespace: Namespace, pods: Pods, world: World, image: str) -> tuple[Pod, Json]:
    """Nothing in a container can send SIGKILL to its first process. A second SIGINT ends that as abruptly."""
    [pod] = world.settle("game-cell", 1)
    bots.start(namespace, pods, image, "survivors")
    namespace.kubectl("exec", pod.name, "--", "sh", "-c", "(sleep 1; kill -INT 1; sleep 0.1; kill -INT 1) >&- 2>&- &")
    world.await_recovery("game-cell")
    require(pod.restarts == 1, f"{pod.name} did not die just once")
    bots.play_on(namespace, "survivors")
    report = bots.stop(namespace, pods, "survivors", after_crash=True)
    require(report["resyncs"] > 0 and report["resumes"] == 0, f"the bots were not resynced in place: {report}")
    say(f"a game pod was killed; {report['players_connected']} bots stayed connected")
    return pod, report


def reinstall(namespace: Namespace, pods: Pods, world: World, options: argparse.Namespace) -> None:
    before = namespace.secrets("demo")
    old = {name: pods.of(f"demo-{name}")[0] for name in SERVICES + STORES}
    namespace.helm("uninstall", "demo")
    wait_for("the release's pods to go", lambda: all(pod.gone for pod in old.values()), seconds=120)
    last_save = max(old["base"].exited_at, old["game-cell"].exited_at)
    for name in ("persistence", *STORES):
        require(old[name].exited_at >= last_save, f"{name} stopped before the last save, at {last_save}: {old[name]}")

    # The restores stop every service, and none then has a replacement to wait for.
    namespace.install("demo", options.image, drainSeconds=1)
    require(namespace.secrets("demo") == before, "the reinstall changed a secret")

    def resumed() -> bool:
        shards = World(namespace, pods, "demo", SHARD_COUNTS).shards
        return all(shards[name].epoch > shard.epoch for name, shard in world.shards.items())

    wait_for("every shard to go on from its epoch in the kept database", resumed, seconds=30)
    say("uninstalled in order, and reinstalled over the kept volume")
    backup.check(namespace, pods, options.image, options.binary)
    # A node with two cores cannot grant the requests of three releases.
    namespace.helm("uninstall", "demo")


def require_clean_exits(pods: Pods, killed: Pod) -> None:
    releases = ("demo", "bench", upgrade.RELEASE, seamless.RELEASE)
    ours = {f"{release}-{service}" for release in releases for service in SERVICES}
    for pod in (pod for pod in pods.all() if pod is not killed):
        require(pod.restarts == 0, f"{pod.name} restarted")
        if pod.gone and pod.workload in ours:
            require(pod.exit_code == 0, f"{pod.name} exited with {pod.exit_code}")


def write_report(path: Path, report: Json) -> None:
    path.write_text(json.dumps(report, indent=2) + "\n")


def accept(namespace: Namespace, pods: Pods, options: argparse.Namespace, browser: str) -> Json:
    namespace.install("demo", options.image)
    world = World(namespace, pods, "demo", SHARD_COUNTS)
    say("installed")
    namespace.helm("test", "demo", "--logs")
    say("helm test passed")
    admin.check_access(namespace, pods, "demo")
    bots.start(namespace, pods, options.image, "bots")
    say(f"{bots.PLAYERS} bots are playing")

    with admin.console(namespace, pods, "demo", browser, options.reports / "console.png"):
        cell_waits = scale_out(namespace, world, "game-cell", 4)
    replace_game_pods(namespace, pods, world)
    scale_in(namespace, world, "game-cell")
    base_waits = scale_out(namespace, world, "base", 2)
    scale_in(namespace, world, "base")
    restart(namespace, pods, world)
    evict(namespace, world)
    restart_gates(namespace, pods)
    move_benchmark = benchmark.measure_moves(namespace, pods, options.bench_image)

    played = bots.stop(namespace, pods, "bots")
    require(played["resumes"] >= bots.PLAYERS, f"not every bot went to a new gate: {played}")
    world.refresh()
    say(f"{played['calls_sent']} calls across {world.moves['game-cell']} cell moves: none lost, repeated or reordered")
    traced_services = traces.check(namespace, pods, options.image, browser, options.reports)
    killed, survivors = kill(namespace, pods, world, options.image)
    # An uninstall is mostly waiting.
    with ThreadPoolExecutor() as background:
        reinstalled = background.submit(reinstall, namespace, pods, world, options)
        upgraded = upgrade.run(namespace, pods, options.game_image)
        reinstalled.result()
    write_report(options.reports / "upgrade.json", upgraded)
    write_report(options.reports / "seamless.json", seamless.run(namespace, pods, options.image))
    require_clean_exits(pods, killed)
    if options.switch:
        # The nodes cannot grant the requests for production beside these.
        namespace.helm("uninstall", upgrade.RELEASE, seamless.RELEASE)
        production.check(namespace, pods, options.bench_image, options.switch, options.reports / "node-loss.json")
    else:
        say("SKIPPED the loss of a node, for CELLMESH_TEST_SWITCH names no program that can cut one off")
    leaks.check(namespace, options.reports / "cluster-logs")
    return played | {
        "cells_moved": world.moves["game-cell"],
        "base_shards_moved": world.moves["base"],
        "seconds_to_first_cell": cell_waits,
        "seconds_to_first_base_shard": base_waits,
        "traced_services": traced_services,
        "after_a_kill": survivors,
        "move_benchmark": move_benchmark,
    }


def tagged_image(name: str) -> str:
    if ":" not in name.rpartition("/")[2]:
        raise argparse.ArgumentTypeError(f"{name} has no tag")
    return name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--context", required=True)
    parser.add_argument("--binary", required=True, type=Path, help="cellmesh, for this machine")
    parser.add_argument("--image", required=True, type=tagged_image)
    parser.add_argument("--bench-image", required=True, type=tagged_image)
    parser.add_argument("--game-image", required=True, help="with the tags 1, 2 and 3; see tests/cluster/games")
    parser.add_argument("--switch", type=Path, help="a program that takes `cut NODE` and `reconnect NODE`")
    parser.add_argument("--reports", required=True, type=Path)
    options = parser.parse_args()
    # An exception, so that the namespace is removed on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    report, logs = options.reports / "cluster.json", options.reports / "cluster-logs"
    screenshots = ("jaeger.png", "jaeger-purchase.png", "console.png")
    for name in ("cluster.json", "upgrade.json", "seamless.json", "node-loss.json", *screenshots):
        (options.reports / name).unlink(missing_ok=True)
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir(parents=True)

    for program in ("kubectl", "helm"):
        require(shutil.which(program), f"{program} is not installed")
    browser = find_browser()
    with scratch_namespace(options.context) as namespace:
        try:
            result = accept(namespace, Pods(namespace, logs), options, browser)
        except Exception:
            say(f"failed; every pod's log is in {logs}")
            (logs / "pods.txt").write_text(namespace.kubectl("describe", "pods,persistentvolumeclaims"))
            (logs / "events.txt").write_text(namespace.kubectl("events"))
            raise
    write_report(report, result)
    say(f"passed; see {report}")


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(f"cluster test: {failure}")
    except KeyboardInterrupt:
        sys.exit("cluster test: interrupted")
