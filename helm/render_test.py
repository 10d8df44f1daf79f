"""What the chart renders and refuses."""

import json
import unittest
from typing import Any

import yaml

from release import CHART, JWT, PRODUCTION, SERVICES, STORES, Release, from_secret, template

DISABLED = {"selectPolicy": "Disabled"}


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

    def test_both_ip_families_are_served(self) -> None:
        release = Release()
        for service in SERVICES:
            self.assertEqual(release.env(service)["CELLMESH_BIND"], "::")
        for name in ("gate", "admin", "jaeger"):
            self.assertEqual(release.objects["Service", name]["spec"]["ipFamilyPolicy"], "PreferDualStack")

    def test_values_that_an_earlier_chart_lacks_may_be_missing(self) -> None:
        """As they are under `helm upgrade --reuse-values`. A null removes a value."""
        missing = Release(
            spreadOverNodes=None,
            admin={"tls": None},
            login={"jwt": {"providers": None}},
            gate={"minReplicas": None, "service": {"ipFamilyPolicy": None}},
            gameCell={"minReplicas": None, "autoscaling": {"enabled": True}},
            redis={"sentinelSecret": None, "nodeSelector": None},
        )
        self.assertEqual(missing.objects, Release(gameCell={"autoscaling": {"enabled": True}}).objects)

    def test_a_new_image_leaves_the_stores_running(self) -> None:
        old, new = Release(), Release(image={"repository": "cellmesh", "tag": "next"})
        self.assertEqual(new.pods["gate"]["containers"][0]["image"], "cellmesh:next")
        for store in STORES:
            self.assertEqual(old.objects["StatefulSet", store], new.objects["StatefulSet", store])


class Production(unittest.TestCase):
    def test_each_service_has_a_floor_of_two_pods_that_never_scales_by_itself(self) -> None:
        release = Release(**PRODUCTION)
        for service in SERVICES:
            self.assertNotIn("replicas", release.objects["Deployment", service]["spec"])
            floor = release.objects["HorizontalPodAutoscaler", service]["spec"]
            self.assertEqual((floor["scaleTargetRef"]["name"], floor["minReplicas"]), (f"demo-{service}", 2))
            self.assertEqual([floor["behavior"][way] for way in ("scaleUp", "scaleDown")], [DISABLED, DISABLED])

    def test_the_autoscaler_of_game_cell_takes_the_floor_over(self) -> None:
        for own, expected in ((1, 2), (3, 3)):
            release = Release(gameCell={"minReplicas": 2, "autoscaling": {"enabled": True, "minReplicas": own}})
            spec = release.objects["HorizontalPodAutoscaler", "game-cell"]["spec"]
            self.assertEqual((spec["minReplicas"], spec["maxReplicas"]), (expected, 10))

    def test_the_pods_of_a_service_must_spread_over_the_nodes(self) -> None:
        for release, otherwise in ((Release(), "ScheduleAnyway"), (Release(**PRODUCTION), "DoNotSchedule")):
            for service in SERVICES:
                rules = {rule["topologyKey"]: rule for rule in release.pods[service]["topologySpreadConstraints"]}
                nodes = rules["kubernetes.io/hostname"]
                self.assertEqual((nodes["maxSkew"], nodes["whenUnsatisfiable"]), (1, otherwise))
                self.assertEqual(nodes["labelSelector"], release.objects["Deployment", service]["spec"]["selector"])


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
        changed = {name for name, pod in after.pods.items() if pod != before.pods[name]}
        # The pod of `helm test` runs the game's own bot.
        self.assertEqual(changed, {"base", "game-cell", "test"})
        self.assertEqual(after.pods["base"]["containers"][0]["image"], "cellmesh:2")

    def test_outside_servers_replace_the_bundled_ones(self) -> None:
        release = Release(
            etcd={"url": "http://a:2379,http://b:2379"},
            postgresql={"url": "postgres://me@db:5432/world", "existingSecret": "db"},
            redis={"url": "redis://me@cache:6379/2", "existingSecret": "cache"},
            jaeger={"url": "http://collector:4318"},
        )
        self.assertEqual({name for _, name in release.objects}, {*SERVICES, "admin", "secrets", "test"})
        for service in SERVICES:
            env = release.env(service)
            self.assertEqual(env["CELLMESH_ETCD"], "http://a:2379,http://b:2379")
            self.assertEqual(env["CELLMESH_CLUSTER"], "demo.games")
            self.assertEqual(env["OTEL_EXPORTER_OTLP_ENDPOINT"], "http://collector:4318")
            self.assertNotIn("OTEL_TRACES_EXPORTER", env)
        env = release.env("persistence")
        self.assertEqual(env["CELLMESH_DATABASE_URL"], "postgres://me@db:5432/world")
        self.assertEqual(env["PGPASSWORD"], from_secret("db"))
        self.assertEqual(env["CELLMESH_REDIS_URL"], "redis://me@cache:6379/2")
        self.assertEqual(env["CELLMESH_REDIS_PASSWORD"], from_secret("cache"))

    def test_outside_stores_may_have_no_password(self) -> None:
        env = Release(postgresql={"url": "postgres://me@db/world"}, redis={"url": "redis://cache"}).env("persistence")
        self.assertEqual(env["CELLMESH_REDIS_URL"], "redis://cache")
        self.assertFalse({"PGPASSWORD", "CELLMESH_REDIS_PASSWORD"} & set(env))

    def test_bundled_stores_take_existing_secrets(self) -> None:
        release = Release(postgresql={"existingSecret": "db"}, redis={"existingSecret": "cache"})
        self.assertEqual(release.env("postgresql")["POSTGRES_PASSWORD"], from_secret("db"))
        self.assertEqual(release.env("persistence")["PGPASSWORD"], from_secret("db"))
        self.assertEqual(release.env("redis")["REDISCLI_AUTH"], from_secret("cache"))
        self.assertEqual(release.env("persistence")["CELLMESH_REDIS_PASSWORD"], from_secret("cache"))

    def test_a_service_is_told_its_cpu_limit_or_else_its_request(self) -> None:
        release = Release(
            gate={"resources": {"limits": {"cpu": 2.5}}},
            base={"resources": {"limits": {"memory": "1Gi"}}},
            gameCell={"resources": {"requests": {"cpu": "0"}}},
            pathfinding={"resources": None},
        )
        sources = [
            release.env(service).get("CELLMESH_CPUS") for service in ("gate", "base", "game-cell", "pathfinding")
        ]
        cores = [{"resourceFieldRef": {"resource": it, "divisor": "1"}} for it in ("limits.cpu", "requests.cpu")]
        self.assertEqual(sources, [*cores, None, None])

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

    def test_a_server_may_have_nodes_of_its_own(self) -> None:
        pods = Release(nodeSelector={"spot": "yes"}, postgresql={"nodeSelector": {"disk": "fast"}}).pods
        self.assertEqual(
            [pods[it]["nodeSelector"] for it in ("postgresql", "etcd")], [{"disk": "fast"}, {"spot": "yes"}]
        )

    def test_the_volume_of_etcd_holds_its_quota(self) -> None:
        for size, quota in (("1Gi", 256 << 20), ("1.5Gi", 384 << 20), ("800M", 200_000_000), ("1Ti", 8 << 30)):
            [etcd] = Release(etcd={"storage": {"size": size}}).pods["etcd"]["containers"]
            self.assertIn(f"--quota-backend-bytes={quota}", etcd["command"])

    def test_the_gate_and_the_volumes_follow_their_values(self) -> None:
        release = Release(
            gate={"service": {"type": "LoadBalancer", "annotations": {"a": "b"}}},
            postgresql={"storage": {"size": "50Gi", "className": "fast"}},
        )
        gate = release.objects["Service", "gate"]
        self.assertEqual((gate["spec"]["type"], gate["metadata"]["annotations"]), ("LoadBalancer", {"a": "b"}))
        claim = release.objects["StatefulSet", "postgresql"]["spec"]["volumeClaimTemplates"][0]["spec"]
        self.assertEqual((claim["storageClassName"], claim["resources"]["requests"]["storage"]), ("fast", "50Gi"))

    def test_endpoints_and_events_reach_persistence_alone(self) -> None:
        claim = {"persistentVolumeClaim": {"claimName": "events"}}
        endpoints = {
            "web_shop": {"url": "https://shop/grant?a=b", "existingSecret": "shop", "header": "X-Key"},
            "news": {"url": "http://news"},
        }
        release = Release(persistence={"endpoints": endpoints, "events": {"days": 7, "volume": claim}})
        env = release.env("persistence")
        self.assertEqual(
            {name: value for name, value in env.items() if name.startswith("CELLMESH_ENDPOINT")},
            {
                "CELLMESH_ENDPOINTS": "news=http://news,web_shop=https://shop/grant?a=b",
                "CELLMESH_ENDPOINT_WEB_SHOP_SECRET": from_secret("shop", "secret"),
                "CELLMESH_ENDPOINT_WEB_SHOP_HEADER": "X-Key",
            },
        )
        self.assertEqual(release.users_of("shop"), {"persistence"})
        self.assertEqual(env["CELLMESH_EVENT_DAYS"], "7")
        self.assertEqual(release.file("persistence", "CELLMESH_EVENTS_DIR"), (claim, "."))
        self.assertFalse(release.pods["persistence"]["containers"][0]["volumeMounts"][0]["readOnly"])
        self.assertFalse({"CELLMESH_ENDPOINTS", "CELLMESH_EVENTS_DIR"} & set(Release().env("persistence")))

    def test_monitoring_follows_this_release_alone(self) -> None:
        self.assertFalse({kind for kind, _ in Release().objects} & {"ServiceMonitor", "PrometheusRule", "ConfigMap"})
        monitoring = {"serviceMonitor": True, "prometheusRule": True, "dashboard": True, "labels": {"release": "prom"}}
        release = Release(monitoring=monitoring, networkPolicy={"adminFrom": [{"podSelector": {}}]})
        monitor, service = release.objects["ServiceMonitor", "metrics"], release.objects["Service", "metrics"]
        rule, dashboard = release.objects["PrometheusRule", "alerts"], release.objects["ConfigMap", "dashboard"]
        self.assertEqual({it["metadata"]["labels"]["release"] for it in (monitor, rule, dashboard)}, {"prom"})
        self.assertLessEqual(monitor["spec"]["selector"]["matchLabels"].items(), service["metadata"]["labels"].items())
        for name in SERVICES:
            labels = release.objects["Deployment", name]["spec"]["template"]["metadata"]["labels"]
            self.assertLessEqual(service["spec"]["selector"].items(), labels.items())

        [endpoint] = monitor["spec"]["endpoints"]
        self.assertTrue(endpoint["honorLabels"])
        [job] = [it["replacement"] for it in endpoint["relabelings"] if it["targetLabel"] == "job"]
        [ours], [plain] = (
            rule["spec"]["groups"],
            yaml.safe_load((CHART / "monitoring/alerts.yaml").read_text())["groups"],
        )
        self.assertEqual(len(ours["rules"]), len(plain["rules"]))
        for alert in ours["rules"]:
            self.assertEqual(alert["expr"].count(f'{{job="{job}"'), alert["expr"].count("{"), alert["alert"])
        self.assertEqual(json.loads(dashboard["data"]["cellmesh.json"])["title"], "Cellmesh")
        self.assertEqual(dashboard["metadata"]["labels"]["grafana_dashboard"], "1")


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
            ({"base": {"minReplicas": 0}}, "minReplicas"),
            ({"gameCell": {"minReplicas": 11, "autoscaling": {"enabled": True}}}, "above maxReplicas"),
            ({"spreadOverNodes": "always"}, "spreadOverNodes"),
            ({"gamecell": {}}, "gamecell"),
            ({"gameCell": {"splitAbove": "1.5"}}, "splitAbove"),
            ({"gameCell": {"autoscaling": {"tickLoad": 40}}}, "tickLoad"),
            ({"gameCell": {"autoscaling": {"maxReplicas": None}}}, "maxReplicas"),
            ({"gameCell": {"autoscaling": {"enabled": True, "minReplicas": 11}}}, "above maxReplicas"),
            ({"gameCell": {"autoscaling": {"enabled": True, "tickLoad": "0.0"}}}, "needs a tickLoad"),
            ({"baseShards": 0}, "baseShards"),
            ({"gate": {"service": {"type": "Ingress"}}}, "LoadBalancer"),
            ({"etcd": {"storage": {"size": "big"}}}, "size"),
            ({"etcd": {"url": "http://a:2379,https://b:2379"}}, "several of one kind"),
            ({"etcd": {"url": "https://me:secret@a:2379"}}, "etcd.existingSecret"),
            ({"etcd": {"url": "https://a:2379", "user": "me"}}, "need each other"),
            ({"etcd": {"url": "http://a:2379", "tls": {"caSecret": "ca"}}}, "starts with https://"),
            ({"redis": {"url": "redis://cache", "tls": {"clientSecret": "me"}}}, "starts with rediss://"),
            ({"postgresql": {"tls": {"caSecret": "ca"}}}, "is for an outside server"),
            ({"etcd": {"user": "me", "existingSecret": "ours"}}, "has the user root"),
            ({"redis": {"url": "redis+sentinel://a:26379"}}, "/MASTER"),
            ({"redis": {"url": "redis+sentinel://me:secret@a:26379/world"}}, "redis.existingSecret"),
            ({"redis": {"url": "redis+sentinel://a/world", "tls": {"caSecret": "ca"}}}, "starts with rediss://"),
            ({"redis": {"url": "redis://cache", "sentinelSecret": "watch"}}, "redis.sentinelSecret needs"),
            ({"admin": {"tls": {"existingSecret": "tls"}}}, "admin.tls needs both"),
            ({"admin": {"tls": {"caSecret": "ca"}}}, "admin.tls needs both"),
            ({it: {"tls": {"existingSecret": "tls", "host": "a"}} for it in ("admin", "gate")}, "must differ"),
            ({"login": {"jwt": {"providers": {"apple": JWT}}}}, "login.jwt.providers.apple needs an issuer"),
            ({"login": {"jwt": {"providers": {"a-b": JWT | {"existingSecret": "id"}}}}}, "lower-case letters"),
            ({"login": {"jwt": {"providers": {"a": JWT | {"jwksUrl": "a"}}}}}, "providers.a.jwksUrl must look like"),
            ({"login": {"jwt": JWT | {"audience": ["a,b"], "existingSecret": "id"}}}, "audience"),
            ({"login": {"guests": False}}, "nobody could log in"),
            ({"login": {"jwt": {"issuer": "me", "existingSecret": "jwt"}}}, "an audience"),
            ({"login": {"jwt": JWT | {"jwksUrl": "https://me/keys", "existingSecret": "jwt"}}}, "just one of"),
            ({"login": {"jwt": JWT | {"jwksUrl": "me/keys"}}}, "jwksUrl must look like"),
            ({"admin": {"tracesUrl": "jaeger"}}, "tracesUrl must look like"),
            ({"gate": {"tls": {"existingSecret": "tls"}}}, "gate.tls needs both"),
            ({"gate": {"tls": {"existingSecret": "tls", "host": "*.example.com"}}}, "wildcard"),
            ({"gate": {"callsPerSecond": 1}}, "callsPerSecond"),
            ({"gate": {"trustedProxies": ["proxy.example.com"]}}, "proxy.example.com is none"),
            ({"gate": {"proxyProtocol": True}}, "needs gate.trustedProxies"),
            ({"gate": {"regions": {"file": "a.mmdb"}}}, "gate.regions needs both"),
            ({"persistence": {"events": {"volume": {"hostPath": {"path": "/a"}}}}}, "a restricted pod"),
            ({"persistence": {"endpoints": {"Shop": {"url": "https://a"}}}}, "lower-case letters"),
            ({"persistence": {"endpoints": {"shop": {"url": "https://a/b,c"}}}}, "%2C for a comma"),
            ({"persistence": {"endpoints": {"shop": {"url": "https://a", "header": "A"}}}}, "needs an existingSecret"),
            ({"jaeger": {"url": "https://collector"}}, "networkPolicy.egress"),
            ({"networkPolicy": {"adminFrom": [{"podSelector": {"app": "shop"}}]}}, "adminFrom"),
            ({"monitoring": {"serviceMonitor": True}}, "networkPolicy.adminFrom"),
            ({"monitoring": {"prometheusRule": True}}, "needs monitoring.serviceMonitor"),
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
