"""One namespace of a named cluster, through kubectl and helm."""

import base64
import json
import re
import secrets
import subprocess
import tempfile
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.client import HTTPResponse
from pathlib import Path
from typing import Any

from checks import require, wait_for

CHART = Path(__file__).resolve().parents[2] / "helm" / "cellmesh"

Json = Any

# Every URL here is on loopback, which a proxy named in the environment would not reach.
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def open_url(url: str, timeout: float | None = 30, body: bytes | None = None) -> HTTPResponse:
    response: HTTPResponse = _DIRECT.open(url, body, timeout=timeout)
    return response


def get_json(url: str) -> Json:
    with open_url(url) as response:
        return json.load(response)


def run(*command: str, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=420, check=False)
    require(done.returncode == 0, f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def secret_variable(name: str, secret: str, key: str) -> Json:
    return {"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}


@contextmanager
def tunnel(*command: str) -> Iterator[str]:
    """Runs a kubectl command that listens on a free port, and yields its URL."""
    with tempfile.NamedTemporaryFile() as output, subprocess.Popen(command, stdout=output, stderr=output) as kubectl:

        def address() -> re.Match[str] | None:
            text = Path(output.name).read_text()
            require(kubectl.poll() is None, f"{' '.join(command)} failed:\n{text}")
            return re.search(r"127\.0\.0\.1:\d+", text)

        try:
            yield f"http://{wait_for('kubectl to listen', address).group()}"
        finally:
            kubectl.terminate()


@dataclass(frozen=True)
class Namespace:
    context: str
    name: str
    # The namespace's URL behind `kubectl proxy`. Polling it costs far less than starting kubectl each time.
    api: str
    # Each value that an install has left in a Secret, with that Secret's name.
    secrets_seen: dict[str, str] = field(default_factory=dict)

    def kubectl(self, *arguments: str, stdin: str = "") -> str:
        return run("kubectl", "--context", self.context, "-n", self.name, *arguments, stdin=stdin)

    def helm(self, *arguments: str, stdin: str = "") -> str:
        return run("helm", "--kube-context", self.context, "-n", self.name, *arguments, stdin=stdin)

    def install(self, release: str, image: str, *files: Path, **values: Json) -> None:
        repository, _, tag = image.rpartition(":")
        values["image"] = {"repository": repository, "tag": tag}
        sources = (f"--values={source}" for source in (*files, "-"))
        self.helm("install", release, str(CHART), *sources, "--wait", "--timeout=4m", stdin=json.dumps(values))
        self.secrets_seen.update({value: name for name, value in self.secrets(release).items()})

    def secrets(self, release: str) -> dict[str, str]:
        """The one value of each of a release's Secrets."""
        found = get_json(f"{self.api}/secrets?labelSelector=app.kubernetes.io/instance={release}")["items"]
        return {it["metadata"]["name"]: base64.b64decode(*it["data"].values()).decode() for it in found}

    def scale(self, deployment: str, replicas: int) -> None:
        self.kubectl("scale", f"deployment/{deployment}", f"--replicas={replicas}")

    def await_rollout(self, deployment: str) -> None:
        self.kubectl("rollout", "status", f"deployment/{deployment}", "--timeout=3m")

    def admit(self, instance: str, to: list[str]) -> None:
        """Lets the pods with this instance label into those releases, whose own NetworkPolicies keep them out."""
        label = "app.kubernetes.io/instance"
        spec = {
            "podSelector": {"matchExpressions": [{"key": label, "operator": "In", "values": to}]},
            "ingress": [{"from": [{"podSelector": {"matchLabels": {label: instance}}}]}],
        }
        policy = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": instance}}
        self.kubectl("create", "--filename=-", stdin=json.dumps(policy | {"spec": spec}))

    def start_pod(
        self, name: str, image: str, *arguments: str, instance: str = "", env: Sequence[Json] = (), node: str = ""
    ) -> None:
        """`instance` is the label that NetworkPolicies go by. The pod's standard input stays open."""
        container: Json = {
            "name": name,
            "image": image,
            "imagePullPolicy": "IfNotPresent",
            "args": arguments,
            "env": env,
            "stdin": True,
            "resources": {"requests": {"cpu": "100m"}},
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        }
        spec = {
            "restartPolicy": "Never",
            "nodeName": node,
            "enableServiceLinks": False,
            # With no runAsUser, the pod starts only if the image itself is not root.
            "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [container],
        }
        metadata = {"name": name, "labels": {"app.kubernetes.io/instance": instance} if instance else {}}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        self.kubectl("create", "--filename=-", stdin=json.dumps(pod))

    def log(self, pod: str) -> str:
        with open_url(f"{self.api}/pods/{pod}/log") as response:
            return response.read().decode()

    @contextmanager
    def forward(self, service: str, port: int) -> Iterator[str]:
        command = ("kubectl", "--context", self.context, "-n", self.name, "port-forward")
        with tunnel(*command, f"service/{service}", f":{port}") as url:
            yield url


@contextmanager
def scratch_namespace(context: str) -> Iterator[Namespace]:
    """A new namespace, which admits only pods that meet the restricted security standard."""
    name = f"cellmesh-test-{secrets.token_hex(3)}"
    kubectl = ("kubectl", "--context", context)
    run(*kubectl, "create", "namespace", name)
    try:
        run(*kubectl, "label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
        with tunnel(*kubectl, "proxy", "--port=0") as proxy:
            yield Namespace(context, name, f"{proxy}/api/v1/namespaces/{name}")
    finally:
        run(*kubectl, "delete", "namespace", name, "--wait=false")
