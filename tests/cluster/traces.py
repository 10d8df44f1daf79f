"""Asks Jaeger for a login, a walk and a move, and looks at the login in its page."""

from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlencode

from browser import open_page
from checks import say, wait_for
from kube import Json, Namespace, get_json

LOGIN_SERVICES = {"gate", "base", "persistence", "game-cell"}
WALK_SERVICES = {"gate", "game-cell", "pathfinding"}


def check(namespace: Namespace, browser: str, screenshot: Path) -> list[str]:
    """Returns the services in the three traces."""
    with namespace.forward("demo-jaeger", 16686) as jaeger:
        login = _find(jaeger, "gate", "login", lambda trace: _services(trace) >= LOGIN_SERVICES)
        walk = _find(jaeger, "gate", "call WalkTo", lambda trace: _services(trace) >= WALK_SERVICES)
        move = _find(jaeger, "game-cell", "move shard", _is_cell_move)
        _look_at(browser, f"{jaeger}/trace/{login['traceID']}", screenshot)
    return sorted(_services(login) | _services(walk) | _services(move))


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
    is_cell = any(_tag(trace, span, "shard").startswith("cell/") for span in trace["spans"])
    return bool(is_cell and source and target and source != target and "persistence" in _services(trace))


def _look_at(browser: str, url: str, screenshot: Path) -> None:
    with open_page(browser, url, screenshot, height=600) as page:
        page.await_html([f">{service} <" for service in LOGIN_SERVICES])
