"""What the chart renders and refuses, with the helm on PATH and no cluster."""

import json
import subprocess
import unittest
from pathlib import Path
from typing import Any

import yaml

CHART = Path(__file__).resolve().parent / "cellmesh"
SERVICES = ("gate", "base", "game-cell", "pathfinding", "persistence")
STORES = ("etcd", "postgresql", "redis")


def template(values: dict[str, Any], release: str = "demo") -> subprocess.CompletedProcess[str]:
    command = ["helm", "template", release, str(CHART), "--namespace=games", "--kube-version=1.30.0", "--values=-"]
    text = json.dumps({"image": {"repository": "cellmesh"}} | values)
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


class Release:
    def __init__(self, **values: Any) -> None:
        done = template(values)
        assert done.returncode == 0, done.stderr
        documents = filter(None, yaml.safe_load_all(done.stdout))
        self.objects = {(item["kind"], item["metadata"]["name"].removeprefix("demo-")): item for item in documents}
        self.pods = {
            name: item["spec"] if kind == "Pod" else item["spec"]["template"]["spec"]
            for (kind, name), item in self.objects.items()
            if kind in ("Deployment", "StatefulSet", "Pod")
        }

    def names(self, kind: str) -> set[str]:
        return {name for found, name in self.objects if found == kind}

    def env(self, pod: str) -> dict[str, Any]:
        entries = self.pods[pod]["containers"][0]["env"]
        env = {entry["name"]: entry.get("value", entry.get("valueFrom")) for entry in entries}
        assert len(env) == len(entries), f"{pod} lists a variable twice"
        return env


def password_from(secret: str) -> Any:
    return {"secretKeyRef": {"name": secret, "key": "password"}}


class Defaults(unittest.TestCase):
    def test_the_image_alone_brings_everything(self) -> None:
        release = Release()
        self.assertEqual(release.names("Deployment"), {*SERVICES, "jaeger"})
        self.assertEqual(release.names("StatefulSet"), set(STORES))
        self.assertEqual(release.names("PodDisruptionBudget"), set(SERVICES))

    def test_services_surge_and_leave_their_scale_alone(self) -> None:
        release = Release()
        for service in SERVICES:
            spec = release.objects["Deployment", service]["spec"]
            self.assertNotIn("replicas", spec)
            self.assertEqual(spec["strategy"]["rollingUpdate"], {"maxSurge": 1, "maxUnavailable": 0})

    def test_every_server_has_a_probe_and_requests(self) -> None:
        release = Release()
        for name in (*SERVICES, *STORES, "jaeger"):
            [container] = release.pods[name]["containers"]
            self.assertIn("readinessProbe", container)
            self.assertEqual(set(container["resources"]["requests"]), {"cpu", "memory"})

    def test_each_layer_outlives_the_one_that_writes_to_it(self) -> None:
        release = Release(drainSeconds=100)
        grace = {name: pod.get("terminationGracePeriodSeconds") for name, pod in release.pods.items()}
        for host in ("base", "game-cell"):
            self.assertEqual(release.env(host)["CELLMESH_DRAIN_SECONDS"], "100")
            self.assertGreater(grace[host], 120)
            self.assertGreater(grace["persistence"], grace[host])
        for store in STORES:
            self.assertGreater(grace[store], grace["persistence"])
        # Its pause before SIGTERM, its wait for a replacement, and its handover.
        self.assertGreater(grace["gate"], 3 + 100 + 8)

    def test_a_new_image_leaves_the_stores_running(self) -> None:
        old, new = Release(), Release(image={"repository": "cellmesh", "tag": "next"})
        self.assertEqual(new.pods["gate"]["containers"][0]["image"], "cellmesh:next")
        for store in STORES:
            self.assertEqual(old.objects["StatefulSet", store], new.objects["StatefulSet", store])


class Options(unittest.TestCase):
    def test_an_autoscaler_follows_the_tick_load(self) -> None:
        self.assertEqual(Release().names("HorizontalPodAutoscaler"), set())
        release = Release(gameCell={"autoscaling": {"enabled": True, "cpuPercent": 70}})
        spec = release.objects["HorizontalPodAutoscaler", "game-cell"]["spec"]
        self.assertEqual(spec["scaleTargetRef"]["name"], "demo-game-cell")
        self.assertEqual(spec["metrics"][0]["pods"]["target"]["averageValue"], "400m")
        self.assertEqual(spec["metrics"][1]["resource"]["target"]["averageUtilization"], 70)

    def test_a_fraction_may_be_text_as_set_gives_it(self) -> None:
        release = Release(gameCell={"splitAbove": "1.0", "autoscaling": {"enabled": True, "tickLoad": "0.25"}})
        [metric] = release.objects["HorizontalPodAutoscaler", "game-cell"]["spec"]["metrics"]
        self.assertEqual(metric["pods"]["target"]["averageValue"], "250m")

    def test_a_new_game_image_changes_only_the_pods_that_run_the_game(self) -> None:
        before, after = Release(), Release(gameImage={"tag": 2})
        self.assertEqual({name for name, pod in after.pods.items() if pod != before.pods[name]}, {"base", "game-cell"})
        self.assertEqual(after.pods["base"]["containers"][0]["image"], "cellmesh:2")

    def test_outside_servers_replace_the_bundled_ones(self) -> None:
        release = Release(
            etcd={"url": "http://a:2379,http://b:2379"},
            postgresql={"url": "postgres://me@db:5432/world", "existingSecret": "db"},
            redis={"url": "redis://me@cache:6379/2", "existingSecret": "cache"},
            jaeger={"url": "http://collector:4318"},
        )
        self.assertEqual({name for _, name in release.objects}, {*SERVICES, "test"})
        for service in SERVICES:
            env = release.env(service)
            self.assertEqual(env["CELLMESH_ETCD"], "http://a:2379,http://b:2379")
            self.assertEqual(env["CELLMESH_CLUSTER"], "demo.games")
            self.assertEqual(env["OTEL_EXPORTER_OTLP_ENDPOINT"], "http://collector:4318")
            self.assertNotIn("OTEL_TRACES_EXPORTER", env)
        env = release.env("persistence")
        self.assertEqual(env["CELLMESH_DATABASE_URL"], "postgres://me@db:5432/world")
        self.assertEqual(env["PGPASSWORD"], password_from("db"))
        self.assertEqual(env["CELLMESH_REDIS_URL"], "redis://me:$(REDIS_PASSWORD)@cache:6379/2")
        self.assertEqual(env["REDIS_PASSWORD"], password_from("cache"))

    def test_outside_stores_may_have_no_password(self) -> None:
        env = Release(postgresql={"url": "postgres://me@db/world"}, redis={"url": "redis://cache"}).env("persistence")
        self.assertEqual(env["CELLMESH_REDIS_URL"], "redis://cache")
        self.assertFalse({"PGPASSWORD", "REDIS_PASSWORD"} & set(env))

    def test_bundled_stores_take_existing_secrets(self) -> None:
        release = Release(postgresql={"existingSecret": "db"}, redis={"existingSecret": "cache"})
        self.assertEqual(release.names("Secret"), set())
        self.assertEqual(release.env("postgresql")["POSTGRES_PASSWORD"], password_from("db"))
        self.assertEqual(release.env("persistence")["PGPASSWORD"], password_from("db"))
        self.assertEqual(release.env("redis")["REDISCLI_AUTH"], password_from("cache"))
        self.assertEqual(release.env("persistence")["REDIS_PASSWORD"], password_from("cache"))

    def test_tracing_can_be_off(self) -> None:
        release = Release(jaeger={"enabled": False})
        self.assertNotIn("jaeger", release.pods)
        self.assertEqual([name for name in release.env("gate") if name.startswith("OTEL_")], [])

    def test_extra_variables_add_and_replace(self) -> None:
        release = Release(
            extraEnv=[{"name": "CELLMESH_LOG_FORMAT", "value": "text"}, {"name": "RUST_LOG", "value": "debug"}]
        )
        for service in SERVICES:
            self.assertEqual(release.env(service)["CELLMESH_LOG_FORMAT"], "text")
            self.assertEqual(release.env(service)["RUST_LOG"], "debug")

    def test_placement_reaches_every_pod(self) -> None:
        values = {
            "imagePullSecrets": [{"name": "registry"}],
            "nodeSelector": {"pool": "games"},
            "tolerations": [{"key": "games", "operator": "Exists"}],
        }
        for pod in Release(**values).pods.values():
            self.assertEqual({key: pod[key] for key in values}, values)

    def test_the_gate_and_the_volumes_follow_their_values(self) -> None:
        release = Release(
            gate={"service": {"type": "LoadBalancer", "annotations": {"a": "b"}}},
            postgresql={"storage": {"size": "50Gi", "className": "fast"}},
        )
        gate = release.objects["Service", "gate"]
        self.assertEqual((gate["spec"]["type"], gate["metadata"]["annotations"]), ("LoadBalancer", {"a": "b"}))
        claim = release.objects["StatefulSet", "postgresql"]["spec"]["volumeClaimTemplates"][0]["spec"]
        self.assertEqual((claim["storageClassName"], claim["resources"]["requests"]["storage"]), ("fast", "50Gi"))


class Refusals(unittest.TestCase):
    def test_bad_values_are_refused_with_their_cause(self) -> None:
        cases: list[tuple[dict[str, Any], str]] = [
            ({"image": {"repository": ""}}, "Name the image"),
            ({"image": {"repository": "cellmesh:dev"}}, "put that in image.tag"),
            ({"image": {"repository": "cellmesh", "tag": 1.0}}, "put it in quotes"),
            ({"etcd": {"url": "etcd:2379"}}, "etcd.url must look like"),
            ({"postgresql": {"url": "mysql://db"}}, "postgresql.url must look like"),
            ({"postgresql": {"url": "postgres://me:secret@db/world"}}, "postgresql.existingSecret"),
            ({"postgresql": {"url": "postgres://db/world?password=secret"}}, "postgresql.existingSecret"),
            ({"redis": {"url": "cache:6379"}}, "redis.url must look like"),
            ({"redis": {"url": "redis://:secret@cache"}}, "redis.existingSecret"),
            ({"jaeger": {"url": "collector:4318"}}, "jaeger.url must look like"),
            ({"gameCell": {"replicas": 4}}, "replicas"),
            ({"gamecell": {}}, "gamecell"),
            ({"gameCell": {"splitAbove": "1.5"}}, "splitAbove"),
            ({"gameCell": {"autoscaling": {"tickLoad": 40}}}, "tickLoad"),
            ({"gameCell": {"autoscaling": {"maxReplicas": None}}}, "maxReplicas"),
            ({"gameCell": {"autoscaling": {"enabled": True, "minReplicas": 11}}}, "above maxReplicas"),
            ({"gameCell": {"autoscaling": {"enabled": True, "tickLoad": "0.0"}}}, "needs a tickLoad"),
            ({"baseShards": 0}, "baseShards"),
            ({"gate": {"service": {"type": "Ingress"}}}, "LoadBalancer"),
            ({"etcd": {"storage": {"size": "big"}}}, "size"),
        ]
        for values, cause in cases:
            with self.subTest(values):
                done = template(values)
                self.assertNotEqual(done.returncode, 0)
                self.assertIn(cause, done.stderr)

    def test_a_release_name_that_cannot_name_a_service_is_refused(self) -> None:
        for release in ("1st", "a.b", "a" * 42):
            with self.subTest(release):
                self.assertIn("The release's name", template({}, release).stderr)

    def test_a_registry_port_is_not_taken_for_a_tag(self) -> None:
        release = Release(image={"repository": "localhost:5000/cellmesh", "tag": "dev"})
        self.assertEqual(release.pods["base"]["containers"][0]["image"], "localhost:5000/cellmesh:dev")


if __name__ == "__main__":
    unittest.main()
