"""No pod of the run may have logged a secret of any release."""

from pathlib import Path

from checks import require, say
from kube import Namespace

GENERATED = {"demo-mesh", "demo-admin", "demo-etcd", "demo-postgresql", "demo-redis"}
LOGGERS = ("gate", "base", "game-cell", "pathfinding", "persistence", "etcd", "postgresql", "redis")


def check(namespace: Namespace, folder: Path) -> None:
    logs = {file.name: file.read_text(errors="replace") for file in folder.glob("*.log")}
    # Without these, a search could find nothing for want of anything to look for, or in.
    require(set(namespace.secrets_seen.values()) >= GENERATED, f"not all of {GENERATED} were read")
    for pod in LOGGERS:
        require(any(text for name, text in logs.items() if name.startswith(f"demo-{pod}-")), f"{pod} has left no log")

    for value, secret in namespace.secrets_seen.items():
        holders = [name for name, text in logs.items() if value in text]
        require(not holders, f"the value of the Secret {secret} is in {holders}")
    say(f"none of {len(namespace.secrets_seen)} secrets is in any of {len(logs)} logs")
