"""Spreads one space over four pods and brings it back to one, under 300 players who roam and fight in it."""

import re
from collections import Counter
from contextlib import suppress

import bots
from checks import require, say, wait_for
from kube import Json, Namespace, get_json, open_url
from pods import Pods

RELEASE = "open"
PLAYERS = 300
COUNTERS = {
    "splits": r'cell_changes_total\{.*"split".*\}',
    "merges": r'cell_changes_total\{.*"merge".*\}',
    "handoffs": r"cell_handoffs_total\{.*\}",
}


class Frontier:
    def __init__(self, namespace: Namespace, pods: Pods) -> None:
        self._namespace = namespace
        self._pods = pods
        # By pod, as last read. What a pod counts between that and its end is missed.
        self._counts: dict[str, Counter[str]] = {}
        self.pods_used = 0

    def cells(self) -> list[Json]:
        [gate] = self._pods.of(f"{RELEASE}-gate")
        shards = get_json(f"{self._namespace.api}/pods/{gate.name}:7702/proxy/v1/shards")
        cells = [shard for shard in shards if shard["name"].startswith("cell/frontier")]
        require(all(cell["generation"] == 1 for cell in cells), f"a cell was recovered: {cells}")
        self.pods_used = len({cell["owner"] for cell in cells if cell["area"]})
        for pod in self._pods.of(f"{RELEASE}-game-cell"):
            with suppress(OSError), open_url(f"{self._namespace.api}/pods/{pod.name}:7702/proxy/metrics", 2) as metrics:
                text = metrics.read().decode()
                found = {name: re.search(rf"{pattern} (\d+)", text) for name, pattern in COUNTERS.items()}
                self._counts[pod.name] = Counter({name: int(match[1]) for name, match in found.items() if match})
        return cells

    def await_cells(self, count: int) -> None:
        def settled() -> bool:
            cells = self.cells()
            return len(cells) == count and all(cell["entities"] > PLAYERS / count / 2 for cell in cells)

        wait_for(f"the frontier to be {count} cells with players in each", settled, seconds=150, period=1)

    def counts(self) -> Counter[str]:
        return sum(self._counts.values(), Counter[str]())


def run(namespace: Namespace, pods: Pods, image: str) -> Json:
    # 300 players need a few per cent of a tick, so that is what counts as too much here.
    autoscaling = {"enabled": True, "maxReplicas": 4}
    game_cell = {"splitAbove": 0.002, "cellsPerPod": 1, "autoscaling": autoscaling}
    namespace.install(RELEASE, image, gameCell=game_cell, jaeger={"enabled": False})
    # The API server has accepted it. With no metrics adapter here, the test does the scaling.
    namespace.kubectl("delete", f"horizontalpodautoscaler/{RELEASE}-game-cell")
    frontier = Frontier(namespace, pods)
    bots.start(namespace, pods, image, "roamers", RELEASE, "roam", PLAYERS)
    frontier.await_cells(1)
    namespace.scale(f"{RELEASE}-game-cell", 4)
    frontier.await_cells(4)
    bots.play_on(namespace, "roamers")
    wait_for("each cell to have a pod to itself", lambda: len(frontier.cells()) == frontier.pods_used == 4, seconds=30)
    pods_used = frontier.pods_used
    say("game-cell 1 -> 4: the frontier is 4 cells on 4 pods")
    namespace.scale(f"{RELEASE}-game-cell", 1)
    frontier.await_cells(1)

    report, counts = bots.stop(namespace, pods, "roamers", "roam"), frontier.counts()
    require(report["counters"]["in_the_frontier"] == PLAYERS, f"not all bots were in the frontier: {report}")
    require(report["view_flickers"] == 0 and report["resumes"] == 0, f"the bots have noticed: {report}")
    require(min(counts[name] for name in COUNTERS) > 0, f"the space did not split and merge: {counts}")
    say(f"back to 1 cell, after {dict(counts)} and no flicker")
    return report | dict(counts) | {"pods_used": pods_used}
