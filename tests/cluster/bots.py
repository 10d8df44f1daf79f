"""The players, who run in a pod so that they reach the gate as any client of its Service does."""

from checks import require, wait_for
from kube import Json, Namespace
from pods import Pods

PLAYERS = 200
MUST_BE_ZERO = ("calls_lost", "calls_duplicated", "calls_reordered", "disconnects", "resyncs", "replica_errors")
# Without these, the zeros above could mean that nobody did anything.
MUST_HAVE_HAPPENED = {
    "realm": ("monster_checks", "hits_seen", "gold_looted", "portals_taken", "walks"),
    "roam": ("hits_seen", "gold_looted", "walks"),
    "starter": ("strikes", "gold_won", "schemas_changed"),
}


def start(
    namespace: Namespace,
    pods: Pods,
    image: str,
    name: str,
    release: str = "demo",
    scenario: str = "realm",
    players: int = PLAYERS,
) -> None:
    gate = f"--gate=ws://{release}-gate:7700/ws"
    arguments = (gate, f"--scenario={scenario}", f"--players={players}", "--seconds=1500")
    namespace.start_pod(name, image, "bots", *arguments, "--json")
    pod = pods.named(name)
    wait_for("the bots to start", lambda: pod.started)

    def playing() -> bool:
        log = namespace.log(name)
        require(pod.exit_code is None, f"the bots ended at once:\n{log}")
        return f"{players}/{players} playing" in log

    wait_for(f"{players} bots to log in", playing, period=1)


def play_on(namespace: Namespace, name: str) -> None:
    """Waits for five more of the lines that the bots print each second."""
    lines = namespace.log(name).count("\n") + 5
    wait_for("the bots to play on", lambda: namespace.log(name).count("\n") >= lines, period=1)


def stop(namespace: Namespace, pods: Pods, name: str, scenario: str = "realm", *, after_crash: bool = False) -> Json:
    """After a crash the bots are resynced and miss some calls, so they exit with 1. None may be disconnected."""
    require(pods.named(name).exit_code is None, f"the bots ended early:\n{namespace.log(name)[-4000:]}")
    # The pod's end can take the shell with it before that has reported its own exit.
    namespace.kubectl("exec", name, "--", "sh", "-c", "(sleep 1; kill -INT 1) >/dev/null 2>&1 &")
    report = pods.report_of(name, seconds=90, exit_code=int(after_crash))
    require(report["players"] == report["players_connected"] >= PLAYERS, f"not all bots stayed: {report}")
    require(report["calls_sent"] > PLAYERS, f"the bots hardly played: {report}")
    for key in ("disconnects",) if after_crash else MUST_BE_ZERO:
        require(report[key] == 0, f"{key} is not 0: {report}")
    for key in MUST_HAVE_HAPPENED[scenario]:
        require(report["counters"][key] > 0, f"{key} is 0: {report}")
    return report
