"""Upgrades a studio's game under 200 players, rolls it back, and tries a version that must not take over."""

import urllib.error

import bots
from checks import require, say, wait_for
from kube import CHART, Json, Namespace, open_url
from pods import Pod, Pods
from world import World

RELEASE = "game"
HOSTS = ("base", "game-cell")
REFUSAL = "the field `Purse.earned` of Player.base has changed its type"


class Rollout:
    def __init__(self, namespace: Namespace, pods: Pods) -> None:
        self._namespace = namespace
        self._pods = pods
        self._world = World(namespace, pods, RELEASE, {"base": 128, "game-cell": 1})
        # Each version that every shard has run, in order.
        self.versions_seen: list[str] = []

    def hosts(self) -> list[Pod]:
        return [pod for service in HOSTS for pod in self._pods.of(f"{RELEASE}-{service}")]

    def versions(self) -> set[str]:
        self._world.refresh()
        return {shard.version for shard in self._world.shards.values()}

    def await_version(self, number: str) -> None:
        wait_for(f"version {number}", lambda: {it.split("+")[0] for it in self.versions()} == {number}, seconds=180)
        for service in HOSTS:
            self._world.settle(service, 1)
        [version] = self.versions()
        self.versions_seen.append(version)
        say(f"every shard of the game runs version {version}")
        bots.play_on(self._namespace, "hunters")

    def deploy(self, tag: int) -> None:
        self._namespace.helm("upgrade", RELEASE, str(CHART), "--reuse-values", f"--set=gameImage.tag={tag}")

    def await_refusal(self, pod: Pod) -> str:
        def reason() -> str | None:
            try:
                open_url(f"{self._namespace.api}/pods/{pod.name}:7702/proxy/readyz").close()
            except urllib.error.HTTPError as error:
                return text if REFUSAL in (text := error.read().decode().strip()) else None
            return None

        refusal = wait_for(f"{pod.name} to say why it is not ready", reason)
        require(REFUSAL in self._namespace.log(pod.name), f"{pod.name} has not logged why it is not ready")
        return refusal


def stall(namespace: Namespace, rollout: Rollout) -> str:
    old = rollout.hosts()
    rollout.deploy(3)

    def surged() -> list[Pod] | None:
        new = [pod for pod in rollout.hosts() if pod not in old and pod.started]
        return new if len(new) == len(HOSTS) else None

    new = wait_for("the pods of version 3", surged)
    reasons = [rollout.await_refusal(pod) for pod in new]
    bots.play_on(namespace, "hunters")
    require(not any(pod.first_ready_at for pod in new), "a pod of version 3 turned ready")
    require(not any(pod.stopping for pod in old), "version 3 stopped an old pod")
    require(rollout.versions() == {rollout.versions_seen[-1]}, "version 3 took a shard")
    say(f"version 3 stalls: {reasons[0]}")
    namespace.helm("rollback", RELEASE)
    wait_for("the stalled pods to go", lambda: all(pod.gone for pod in new))
    return reasons[0]


def run(namespace: Namespace, pods: Pods, repository: str) -> Json:
    image = f"{repository}:1"
    namespace.install(RELEASE, image, game="/game/libmygame.so", jaeger={"enabled": False})
    rollout, [gate] = Rollout(namespace, pods), pods.of(f"{RELEASE}-gate")
    with open_url(f"{namespace.api}/pods/{gate.name}:7700/proxy/") as page:
        require(b"<title>mygame</title>" in page.read(), "the gate does not serve the game's page")
    require("calls accepted" in namespace.helm("test", RELEASE, "--logs"), "helm test has not run the game's own bot")
    bots.start(namespace, pods, image, "hunters", RELEASE, "starter")
    rollout.await_version("0.1.0")
    rollout.deploy(2)
    rollout.await_version("0.2.0")
    namespace.helm("rollback", RELEASE)
    rollout.await_version("0.1.0")
    reason = stall(namespace, rollout)

    report = bots.stop(namespace, pods, "hunters", "starter")
    strikes, damage = report["counters"]["strikes"], report["counters"]["damage"]
    require(strikes < damage < 2 * strikes, f"the bots did not strike under both rules: {report}")
    require(report["resumes"] == 0 and not gate.stopping, "the gate did not stay")
    say(f"{report['calls_sent']} calls through an upgrade, a rollback and a stall: none lost, repeated or reordered")
    return report | {"versions_seen": rollout.versions_seen, "stalled_because": reason}
