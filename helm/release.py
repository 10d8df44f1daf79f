"""The chart as the helm on PATH renders it, with no cluster."""

import json
import re
import subprocess
from pathlib import Path
from typing import Any

import yaml

CHART = Path(__file__).resolve().parent / "cellmesh"
SERVICES = ("gate", "base", "game-cell", "pathfinding", "persistence")
STORES = ("etcd", "postgresql", "redis")
JWT = {"issuer": "https://id.example.com", "audience": "game"}
PRODUCTION = yaml.safe_load((CHART / "values-production.yaml").read_text())


def template(values: dict[str, Any], release: str = "demo") -> subprocess.CompletedProcess[str]:
    command = ["helm", "template", release, str(CHART), "--namespace=games", "--kube-version=1.30.0", "--values=-"]
    text = json.dumps({"image": {"repository": "cellmesh"}} | values)
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


def _short_name(item: Any) -> str:
    """Without the release's name before it, or a Job's hash after it."""
    return re.sub(r"^demo-|-[0-9a-f]{8}$", "", item["metadata"]["name"])


class Release:
    def __init__(self, **values: Any) -> None:
        done = template(values)
        assert done.returncode == 0, done.stderr
        documents = list(filter(None, yaml.load_all(done.stdout, yaml.CSafeLoader)))
        self.objects = {(item["kind"], _short_name(item)): item for item in documents}
        assert len(self.objects) == len(documents), "two objects have the same kind and name"
        self.pods = {
            name: item["spec"] if kind == "Pod" else item["spec"]["template"]["spec"]
            for (kind, name), item in self.objects.items()
            if kind in ("Deployment", "StatefulSet", "Job", "Pod")
        }

    def names(self, kind: str) -> set[str]:
        return {name for found, name in self.objects if found == kind}

    def generated_secrets(self) -> set[str]:
        """Those that the hook makes, each as NAME:KEY or NAME:KEY:CLAIM."""
        arguments = self.pods["secrets"]["containers"][0]["args"][1:] if "secrets" in self.pods else []
        return {argument for argument in arguments if not argument.startswith("--")}

    def env(self, pod: str) -> dict[str, Any]:
        entries = self.pods[pod]["containers"][0]["env"]
        env = {entry["name"]: entry.get("value", entry.get("valueFrom")) for entry in entries}
        assert len(env) == len(entries), f"{pod} lists a variable twice"
        return env

    def file(self, pod: str, variable: str) -> tuple[Any, str]:
        """The source of the volume that a variable's path lies in, and the path within it."""
        path, [container] = Path(self.env(pod)[variable]), self.pods[pod]["containers"]
        [mount] = [mount for mount in container["volumeMounts"] if path.is_relative_to(mount["mountPath"])]
        [volume] = [volume for volume in self.pods[pod]["volumes"] if volume["name"] == mount["name"]]
        source = {key: value for key, value in volume.items() if key != "name"}
        return source, str(path.relative_to(mount["mountPath"]))

    def secret_file(self, pod: str, variable: str) -> str:
        """SECRET/KEY, for a variable that names a file from a Secret."""
        source, path = self.file(pod, variable)
        keys = {item["path"]: item["key"] for item in source["secret"].get("items", [{"path": path, "key": path}])}
        return f"{source['secret']['secretName']}/{keys[path]}"

    def users_of(self, secret: str) -> set[str]:
        return {name for name, pod in self.pods.items() if json.dumps(secret) in json.dumps(pod)}


def from_secret(secret: str, key: str = "password") -> Any:
    return {"secretKeyRef": {"name": secret, "key": key}}
