"""Remembers every pod of the run, since most are gone by the time that the test asks about them."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from checks import Failure, require, wait_for
from kube import Json, Namespace, open_url


@dataclass
class Pod:
    name: str
    # The Deployment or StatefulSet that it belongs to, such as demo-gate.
    workload: str
    node: str = ""
    started: bool = False
    ready: bool = False
    first_ready_at: float | None = None
    stopping: bool = False
    gone: bool = False
    restarts: int = 0
    exit_code: int | None = None
    # RFC 3339 in UTC, so it sorts as text.
    exited_at: str = ""


class Pods:
    def __init__(self, namespace: Namespace, logs: Path) -> None:
        self._namespace = namespace
        self._logs = logs
        self._by_uid: dict[str, Pod] = {}
        self._watch_error: Exception | None = None
        threading.Thread(target=self._watch, daemon=True).start()

    def all(self) -> list[Pod]:
        require(self._watch_error is None, f"the watch on pods ended: {self._watch_error}")
        return list(self._by_uid.copy().values())

    def of(self, workload: str) -> list[Pod]:
        return [pod for pod in self.all() if pod.workload == workload and not pod.gone]

    def named(self, name: str) -> Pod:
        return wait_for(f"the pod {name}", lambda: next((pod for pod in self.all() if pod.name == name), None))

    def report_of(self, name: str, seconds: float, exit_code: int | None = 0) -> Json:
        """Waits for a pod to end with this code, or with any for None, and returns the JSON object that it printed."""
        pod = self.named(name)
        wait_for(f"{name} to finish", lambda: pod.exit_code is not None, seconds)
        log = self._namespace.log(name)
        require(exit_code in (None, pod.exit_code), f"{name} exited with {pod.exit_code}:\n{log[-4000:]}")
        start = f"\n{log}".rfind("\n{")
        require(start >= 0, f"{name} printed no JSON object:\n{log[-4000:]}")
        return json.JSONDecoder().raw_decode(log, start)[0]

    def _watch(self) -> None:
        # "0" takes the API server's cache as it is. Waiting for it to catch up times out on an old etcd.
        version = "0"
        try:
            # The API server ends a watch when it likes.
            while True:
                url = f"{self._namespace.api}/pods?watch=true&resourceVersion={version}"
                with open_url(url, timeout=None) as events:
                    for event in map(json.loads, events):
                        require(event["type"] != "ERROR", str(event["object"]))
                        version = event["object"]["metadata"]["resourceVersion"]
                        self._record(event["object"], gone=event["type"] == "DELETED")
        except (OSError, HTTPException, ValueError, Failure) as error:
            self._watch_error = error

    def _record(self, manifest: Json, gone: bool) -> None:
        metadata = manifest["metadata"]
        labels = metadata.get("labels", {})
        workload = "-".join(labels.get(f"app.kubernetes.io/{key}", "") for key in ("instance", "component"))
        pod = self._by_uid.setdefault(metadata["uid"], Pod(metadata["name"], workload))
        pod.node = manifest["spec"].get("nodeName", "")
        pod.stopping = "deletionTimestamp" in metadata
        for container in manifest["status"].get("containerStatuses", []):
            if container["ready"] and pod.first_ready_at is None:
                pod.first_ready_at = time.monotonic()
            pod.ready = container["ready"]
            if container["restartCount"] > pod.restarts:
                pod.exited_at, pod.exit_code = "", None
            pod.restarts = max(pod.restarts, container["restartCount"])
            if (ended := container["state"].get("terminated")) and pod.exit_code is None:
                pod.exited_at, pod.exit_code = ended["finishedAt"] or "", ended["exitCode"]
            if not pod.started and (container.get("containerID") or pod.restarts):
                pod.started = True
                threading.Thread(target=self._save_log, args=(pod.name,), daemon=True).start()
        pod.gone = gone

    def _save_log(self, name: str) -> None:
        # The stream breaks when the pod or the test ends, and what came before is all that there is.
        with (
            suppress(OSError, HTTPException),
            open_url(f"{self._namespace.api}/pods/{name}/log?follow=true", timeout=None) as lines,
            (self._logs / f"{name}.log").open("ab", buffering=0) as file,
        ):
            file.writelines(lines)
