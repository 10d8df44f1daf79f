"""Follows a release's shards from pod to pod."""

import time
from collections import Counter
from dataclasses import dataclass, fields

from checks import Failure, require, wait_for
from kube import Namespace, get_json
from pods import Pod, Pods


@dataclass(frozen=True)
class Shard:
    service: str
    owner: str
    epoch: int
    generation: int
    version: str
    tables: str | None


class World:
    def __init__(self, namespace: Namespace, pods: Pods, release: str, shard_counts: dict[str, int]) -> None:
        self._namespace = namespace
        self._pods = pods
        self._release = release
        self._first_owned_at: dict[str, float] = {}
        # Changes of owner seen, by service. Two between one look and the next count as one.
        self.moves = Counter[str]()

        def complete() -> dict[str, Shard] | None:
            shards = self._read()
            return shards if Counter(shard.service for shard in shards.values()) == shard_counts else None

        self.shards = wait_for(f"{release} to place {shard_counts}", complete)

    def refresh(self) -> None:
        for name, shard in self._read().items():
            before = self.shards[name]
            require(shard.generation == before.generation, f"{name} was recovered, not moved: {before} -> {shard}")
            if shard.owner != before.owner:
                require(shard.epoch > before.epoch, f"{name} changed owner at an old epoch: {before} -> {shard}")
                self.moves[shard.service] += 1
            self._first_owned_at.setdefault(shard.owner, time.monotonic())
            self.shards[name] = shard

    def settle(self, service: str, replicas: int) -> list[Pod]:
        """Waits until the service has just this many pods, which hold all its shards and some each."""

        def owners() -> Counter[str]:
            return Counter(shard.owner for shard in self.shards.values() if shard.service == service)

        def settled() -> list[Pod] | None:
            self.refresh()
            pods = self._pods.of(f"{self._release}-{service}")
            steady = len(pods) == replicas and all(pod.ready and not pod.stopping for pod in pods)
            return pods if steady and set(owners()) == {pod.name for pod in pods} else None

        try:
            return wait_for(f"{replicas} {service} pods to share the shards", settled, seconds=120)
        except Failure as failure:
            raise Failure(f"{failure}; the owners are {dict(owners())}") from None

    def await_recovery(self, service: str) -> None:
        old = {name: shard.generation for name, shard in self.shards.items() if shard.service == service}

        def recovered() -> dict[str, Shard] | None:
            now = self._read()
            return now if all(name in now and now[name].generation > old[name] for name in old) else None

        self.shards |= wait_for(f"the shards of {service} to be recovered", recovered)

    def seconds_to_first_shard(self, pod: Pod) -> float:
        """From the pod's being ready. A shard may arrive before the kubelet's probe notices, which counts as 0."""
        assert pod.first_ready_at is not None
        return round(max(0.0, self._first_owned_at[pod.name] - pod.first_ready_at), 2)

    def _read(self) -> dict[str, Shard]:
        gate = wait_for("a gate", lambda: [pod for pod in self._pods.of(f"{self._release}-gate") if pod.ready])[0]
        rows = get_json(f"{self._namespace.api}/pods/{gate.name}:7702/proxy/v1/shards")
        # An instance, such as a dungeon that a bot has opened, comes and goes by itself.
        permanent = [row for row in rows if "#" not in row["name"]]
        return {row["name"]: Shard(*(row[field.name] for field in fields(Shard))) for row in permanent}
