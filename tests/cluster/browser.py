"""One page in headless Chromium, driven by its DevTools protocol over a pipe."""

import base64
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from checks import Failure, require, wait_for
from kube import Json

ANSWER_SECONDS_MAX = 60


def find_browser() -> str:
    for name in (os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"):
        if name and (path := shutil.which(name)):
            return path
    raise Failure("the test looks at the console and Jaeger in Chromium: install it, or set CHROMIUM to its path")


class Page:
    def __init__(self, pipe: socket.socket, url: str, height: int) -> None:
        self._pipe = pipe
        self._unread = b""
        self._last_id = 0
        self._session: dict[str, str] = {}
        target = self._call("Target.createTarget", url="about:blank")["targetId"]
        self._session = {"sessionId": self._call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]}
        self._call("Emulation.setDeviceMetricsOverride", width=1280, height=height, deviceScaleFactor=1, mobile=False)
        self.open(url)

    def evaluate(self, expression: str) -> Json:
        return self._call("Runtime.evaluate", expression=expression)["result"].get("value")

    def open(self, url: str) -> None:
        self._call("Page.navigate", url=url)

    def await_html(self, parts: list[str]) -> None:
        def shown() -> bool:
            html = self.evaluate("document.body?.innerHTML") or ""
            return all(part in html for part in parts)

        wait_for(f"the page to show {parts}", shown, seconds=30)

    def save(self, screenshot: Path) -> None:
        screenshot.write_bytes(base64.b64decode(self._call("Page.captureScreenshot")["data"]))

    def _call(self, method: str, **params: Json) -> Json:
        self._last_id += 1
        request = {"id": self._last_id, "method": method, "params": params, **self._session}
        self._pipe.sendall(json.dumps(request).encode() + b"\0")
        while (answer := self._receive()).get("id") != self._last_id:
            pass
        require("result" in answer, f"Chromium refused {method}: {answer}")
        return answer["result"]

    def _receive(self) -> Json:
        while b"\0" not in self._unread:
            require(more := self._pipe.recv(1 << 20), "Chromium has exited")
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)


@contextmanager
def open_page(browser: str, url: str, screenshot: Path, height: int) -> Iterator[Page]:
    """Takes the screenshot at the end, also after a failure."""
    ours, theirs = socket.socketpair()
    ours.settimeout(ANSWER_SECONDS_MAX)
    with ours, theirs, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [
            # Chromium reads the protocol from descriptor 3, and writes it to 4.
            *("sh", "-c", 'exec "$@" 3<&0 4<&0 </dev/null', "sh", browser),
            "--headless",
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
            "--disable-gpu",
            "--no-first-run",
            "--no-proxy-server",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--remote-debugging-pipe",
            f"--user-data-dir={profile}",
        ]
        pipe, quiet = theirs.fileno(), subprocess.DEVNULL
        with subprocess.Popen(command, stdin=pipe, stdout=quiet, stderr=quiet, process_group=0) as chromium:
            theirs.close()
            try:
                page = Page(ours, url, height)
                try:
                    yield page
                finally:
                    page.save(screenshot)
            finally:
                os.killpg(chromium.pid, signal.SIGKILL)
