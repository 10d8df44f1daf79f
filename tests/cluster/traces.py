"""Asks Jaeger for a login, a walk, a move and a refused purchase, and looks at three traces in its page."""

import json
from collections.abc import Callable
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode

import bots
from browser import open_page
from checks import require, say, wait_for
from kube import Json, Namespace, get_json
from pods import Pods

LOGIN_SERVICES = {"gate", "base", "persistence", "game-cell"}
# A bot that goes by the schema makes calls at once, so its login need not be what takes a hero into the world.
ADMISSION_SERVICES = LOGIN_SERVICES - {"game-cell"}
WALK_SERVICES = {"gate", "game-cell", "pathfinding"}
USUAL_JAEGER = "http://localhost:16686"
PURCHASE_SPANS = ("handle Buy", "wait for commit", "INSERT", "handle Reply<Verify>")


def check(namespace: Namespace, pods: Pods, image: str, browser: str, reports: Path) -> list[str]:
    """Returns the services in the traces."""
    with namespace.forward("demo-jaeger", 16686) as jaeger:
        login = _find(jaeger, "gate", "login", lambda trace: _services(trace) >= LOGIN_SERVICES)
        walk = _find(jaeger, "gate", "call WalkTo", lambda trace: _services(trace) >= WALK_SERVICES)
        move = _find(jaeger, "game-cell", "move shard", _is_cell_move)
        _look_at(browser, jaeger, login, reports / "jaeger.png")
        _trace_a_buyer(namespace, pods, image)
        _follow_the_consoles_link(namespace, browser, jaeger, reports / "jaeger-link.png")
        namespace.kubectl("delete", "pod", "buyer", "--wait=false")
        purchase = _find(jaeger, "gate", "call Buy", _is_refused_after_sql)
        _look_at(browser, jaeger, purchase, reports / "jaeger-purchase.png")
    return sorted(_services(login) | _services(walk) | _services(move))


def _trace_a_buyer(namespace: Namespace, pods: Pods, image: str) -> None:
    """A bot that goes by the schema buys with made-up receipts, which fails, since this world has no shop."""
    bots.start(namespace, pods, image, "buyer", scenario="schema", players=1)
    [persistence] = pods.of("demo-persistence")
    ctl = ("exec", persistence.name, "--", "cellmesh", "ctl", "--json")
    [buyer] = json.loads(namespace.kubectl(*ctl, "players"))["players"]
    purchases = 0

    def has_bought() -> bool:
        nonlocal purchases
        purchases += namespace.kubectl(*ctl, "trace", buyer["account"], "--for=3s").count('"call Buy"')
        # An empty receipt is refused before SQL.
        return purchases >= 3

    wait_for("the bot to buy", has_bought, seconds=180)


def _follow_the_consoles_link(namespace: Namespace, browser: str, jaeger: str, screenshot: Path) -> None:
    """Goes from the list of players to the trace of a login."""
    token = namespace.secrets("demo")["demo-admin"]
    with (
        namespace.forward("demo-admin", 7702) as console,
        open_page(browser, f"{console}/#token={token}", screenshot, height=900) as page,
    ):
        page.await_html(['href="#/players"'])
        page.evaluate("location.hash = '#/players'")
        link = wait_for("a link to a trace", lambda: page.evaluate("document.querySelector('a.trace')?.href"))
        require(link.startswith(f"{USUAL_JAEGER}/trace/"), f"the console links to {link}")
        # Services export spans in batches, and Jaeger's page does not load a trace again.
        api = link.replace(f"{USUAL_JAEGER}/trace/", f"{jaeger}/api/traces/")
        wait_for("the spans of the linked trace", lambda: _services_at(api) >= ADMISSION_SERVICES)
        # This test forwards Jaeger to a free port.
        page.open(link.replace(USUAL_JAEGER, jaeger))
        page.await_html([f">{service} <" for service in ADMISSION_SERVICES])


def _services_at(url: str) -> set[str]:
    try:
        return _services(get_json(url)["data"][0])
    except HTTPError:
        return set()


def _find(jaeger: str, service: str, root: str, is_complete: Callable[[Json], bool]) -> Json:
    def search() -> Json:
        # Zipkin's model lets a collector lowercase span names.
        for operation in {root, root.lower()}:
            query = urlencode({"service": service, "operation": operation, "limit": 50})
            for trace in get_json(f"{jaeger}/api/traces?{query}")["data"] or []:
                if _is_one_tree(trace, operation) and is_complete(trace):
                    return trace
        return None

    trace = wait_for(f"a complete '{root}' trace", search, seconds=30, period=1)
    say(f"'{root}' has {len(trace['spans'])} spans from {', '.join(sorted(_services(trace)))}")
    return trace


def _is_one_tree(trace: Json, root: str) -> bool:
    ids = {span["spanID"] for span in trace["spans"]}
    tops = [span for span in trace["spans"] if not any(link["spanID"] in ids for link in span["references"])]
    return [span["operationName"] for span in tops] == [root]


def _service(trace: Json, span: Json) -> str:
    return str(trace["processes"][span["processID"]]["serviceName"])


def _services(trace: Json) -> set[str]:
    return {_service(trace, span) for span in trace["spans"]}


def _tag(trace: Json, span: Json, key: str) -> str:
    # A resource's attribute lands on the span or on its process, depending on the exporter.
    tags = span["tags"] + (trace["processes"][span["processID"]]["tags"] or [])
    return next((str(tag["value"]) for tag in tags if tag["key"] == key), "")


def _is_cell_move(trace: Json) -> bool:
    pods = {span["operationName"]: _tag(trace, span, "service.instance.id") for span in trace["spans"]}
    source, target = pods.get("snapshot"), pods.get("restore")
    is_cell = any(_tag(trace, span, "cellmesh.shard.name").startswith("cell/") for span in trace["spans"])
    return bool(is_cell and source and target and source != target and "persistence" in _services(trace))


def _is_refused_after_sql(trace: Json) -> bool:
    spans = {span["operationName"].lower(): span for span in trace["spans"]}
    return (
        all(name.lower() in spans for name in PURCHASE_SPANS)
        and _tag(trace, spans["call buy"], "error.type") == "no_such_endpoint"
        and "INSERT INTO" in _tag(trace, spans["insert"], "db.query.text")
    )


def _look_at(browser: str, jaeger: str, trace: Json, screenshot: Path) -> None:
    with open_page(browser, f"{jaeger}/trace/{trace['traceID']}", screenshot, height=900) as page:
        page.await_html([f">{service} <" for service in _services(trace)])
