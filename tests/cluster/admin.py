"""What an operator reaches through the admin Service, and what stays closed."""

import json
import urllib.error
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from browser import open_page
from checks import Failure, require, say
from kube import Namespace, open_url
from pods import Pods

SERVICES = ("gate", "base", "game-cell", "pathfinding", "persistence")


def _require_refusal(url: str, reason: str) -> None:
    try:
        open_url(f"{url}/v1/pods").close()
    except urllib.error.HTTPError as error:
        body = error.read().decode()
        require(error.code == 401 and reason in body, f"{url} answered {error.code}: {body}")
    else:
        raise Failure(f"{url} answered without a token")


def _require_etcd_password(namespace: Namespace, release: str) -> None:
    # The key is one zero byte.
    read = json.dumps({"key": "AA=="}).encode()
    with namespace.forward(f"{release}-etcd", 2379) as url:
        try:
            open_url(f"{url}/v3/kv/range", body=read).close()
        except urllib.error.HTTPError as error:
            body = error.read().decode()
            require("user name is empty" in body, f"etcd answered {error.code}: {body}")
        else:
            raise Failure("etcd answered without a password")


def check_access(namespace: Namespace, pods: Pods, release: str) -> None:
    _require_etcd_password(namespace, release)
    with namespace.forward(f"{release}-admin", 7702) as url:
        _require_refusal(url, "needs a token")
    ours = {service: pods.of(f"{release}-{service}")[0].name for service in SERVICES}
    for service in ("gate", "base", "game-cell"):
        _require_refusal(f"{namespace.api}/pods/{ours[service]}:7702/proxy", "its API is closed")

    # That pod has the token in its environment.
    ctl = ("cellmesh", "ctl", f"--admin=http://{release}-admin:7702", "pods", "--json")
    listed = json.loads(namespace.kubectl("exec", ours["persistence"], "--", *ctl))
    require({pod["service"]: pod["name"] for pod in listed} == ours, f"ctl lists {listed}, and Kubernetes {ours}")
    say("etcd needs its password, the admin Service needs the token, and ctl lists the five pods with it")


@contextmanager
def console(namespace: Namespace, pods: Pods, release: str, browser: str, screenshot: Path) -> Iterator[None]:
    """Keeps the console open while game-cell is scaled out. It must show the new pods without a reload."""

    def names() -> list[str]:
        return [pod.name for pod in pods.of(f"{release}-game-cell")]

    token = namespace.secrets(release)[f"{release}-admin"]
    with (
        namespace.forward(f"{release}-admin", 7702) as url,
        open_page(browser, f"{url}/#token={token}", screenshot, height=900) as page,
    ):
        page.await_html(before := names())
        yield
        require(set(names()) > set(before), "no pod was added for the console to show")
        page.await_html(names())
    say(f"the console has followed to {len(names())} game-cell pods; see {screenshot}")
