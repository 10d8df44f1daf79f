"""Measures a cell's pause in a move, in a second world beside the one that the bots play in."""

from checks import require, say
from kube import Json, Namespace, secret_variable
from pods import Pods

PAUSE_MS_P99_TARGET = 100


def measure_moves(namespace: Namespace, pods: Pods, image: str) -> Json:
    # The first release's stores are this one's outside stores, which tests those values too.
    namespace.kubectl("exec", "demo-postgresql-0", "--", "createdb", "--username=cellmesh", "bench")
    namespace.admit("bench", to=["demo", "bench"])
    etcd = "http://demo-etcd:2379"
    namespace.install(
        "bench",
        image,
        game="crowd",
        baseShards=4,
        drainSeconds=1,
        # On a busy node a pod gets the processor in proportion to its request, and the chart's suits a small world.
        gameCell={"resources": {"requests": {"cpu": "400m"}, "limits": {"memory": "2Gi"}}},
        etcd={"url": etcd, "user": "root", "existingSecret": "demo-etcd"},
        postgresql={
            "url": "postgres://cellmesh@demo-postgresql:5432/bench?sslmode=disable",
            "existingSecret": "demo-postgresql",
        },
        redis={"url": "redis://demo-redis:6379/1", "existingSecret": "demo-redis"},
        jaeger={"enabled": False},
    )
    namespace.scale("bench-game-cell", 2)
    namespace.await_rollout("bench-game-cell")
    env = [
        secret_variable("CELLMESH_MESH_SECRET", "bench-mesh", "secret"),
        {"name": "CELLMESH_ETCD_USER", "value": "root"},
        secret_variable("CELLMESH_ETCD_PASSWORD", "demo-etcd", "password"),
    ]
    arguments = ("moves", f"--etcd={etcd}", f"--cluster=bench.{namespace.name}")
    namespace.start_pod("moves", image, *arguments, instance="bench", env=env)
    report = pods.report_of("moves", seconds=300)
    namespace.helm("uninstall", "bench")

    require(report["entities"] >= 2000, f"the cell was too small: {report}")
    require(report["large_snapshot_bytes"] >= 64 << 20, f"the large snapshot was too small: {report}")
    verdict = "within" if report["pause_ms_p99"] <= PAUSE_MS_P99_TARGET else "OVER"
    say(
        f"{report['moves']} moves of {report['entities']} entities: p99 pause {report['pause_ms_p99']:.1f} ms, "
        f"{verdict} the target of {PAUSE_MS_P99_TARGET} ms; "
        f"{report['large_snapshot_bytes'] >> 20} MiB moved in {report['large_pause_ms']:.0f} ms"
    )
    return report
