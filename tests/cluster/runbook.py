"""Runs the runbook's own commands, so that what operators are told is what has been tested."""

import os
import re
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from checks import require
from kube import Namespace, run, tunnel

RUNBOOK = Path(__file__).resolve().parents[2] / "docs" / "runbook.md"


def commands(title: str) -> str:
    """The block of shell commands that opens with this comment."""
    blocks = re.findall(rf"```sh\n *# {re.escape(title)}\n(.*?) *```", RUNBOOK.read_text(), re.DOTALL)
    require(len(blocks) == 1, f"the runbook has {len(blocks)} blocks with the title '{title}'")
    return textwrap.dedent(blocks[0])


class Operator:
    """A shell in an empty folder, whose kubectl is set to the test's namespace."""

    def __init__(self, folder: Path) -> None:
        self._env = (
            "env",
            f"--chdir={folder}",
            f"KUBECONFIG={folder}/kubeconfig",
            f"PATH={folder}:{os.environ['PATH']}",
        )

    def run(self, *titles: str) -> None:
        """Runs these blocks in one shell, and fails if any command does."""
        run(*self._env, "bash", "-euo", "pipefail", "-c", "".join(map(commands, titles)))

    @contextmanager
    def tunnel(self, title: str) -> Iterator[None]:
        with tunnel(*self._env, "bash", "-c", f"exec {commands(title)}"):
            yield


@contextmanager
def operator(namespace: Namespace, binary: Path) -> Iterator[Operator]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "cellmesh").symlink_to(binary.resolve())
        config = folder / "kubeconfig"
        config.write_text(namespace.kubectl("config", "view", "--minify", "--flatten"))
        run("kubectl", f"--kubeconfig={config}", "config", "set-context", "--current", f"--namespace={namespace.name}")
        yield Operator(folder)
