"""Secrets, logins and TLS: what each pod is given, and what it is not."""

import base64
import unittest

from release import JWT, SERVICES, Release, from_secret

TLS = {"existingSecret": "play", "host": "play.example.com"}


class Secrets(unittest.TestCase):
    def test_they_are_long_and_new_each_time(self) -> None:
        found = [it for _ in range(2) for (kind, _), it in Release().objects.items() if kind == "Secret"]
        values = {base64.b64decode(value) for secret in found for value in secret["data"].values()}
        self.assertEqual([len(value) for value in values], [32] * 8)

    def test_the_token_is_only_where_the_admin_service_leads(self) -> None:
        release = Release()
        self.assertEqual(release.users_of("demo-mesh"), set(SERVICES))
        self.assertEqual(release.users_of("demo-admin"), {"persistence"})
        selector = release.objects["Service", "admin"]["spec"]["selector"]
        self.assertEqual(selector, release.objects["Deployment", "persistence"]["spec"]["selector"]["matchLabels"])

    def test_existing_ones_replace_them(self) -> None:
        release = Release(mesh={"existingSecret": "ours"}, admin={"existingSecret": "ours"})
        self.assertEqual(release.names("Secret"), {"postgresql", "redis"})
        self.assertEqual(release.env("base")["CELLMESH_MESH_SECRET"], from_secret("ours", "secret"))
        self.assertEqual(release.env("persistence")["CELLMESH_ADMIN_TOKEN"], from_secret("ours", "token"))

    def test_the_console_links_to_traces_where_there_are_some(self) -> None:
        releases = Release(), Release(admin={"tracesUrl": "https://traces"}), Release(jaeger={"enabled": False})
        urls = [release.env("persistence").get("CELLMESH_TRACES_URL") for release in releases]
        self.assertEqual(urls, ["http://localhost:16686", "https://traces", None])

    def test_outside_stores_take_credentials_and_certificates(self) -> None:
        def tls(store: str) -> dict[str, dict[str, str]]:
            return {"tls": {"caSecret": f"{store}-ca", "clientSecret": f"{store}-me"}}

        release = Release(
            etcd={"url": "https://a:2379", "user": "me", "existingSecret": "registry", **tls("etcd")},
            postgresql={"url": "postgres://me@db/world", **tls("db")},
            redis={"url": "rediss://cache", **tls("cache")},
        )
        variables = {
            "etcd": ("CELLMESH_ETCD_CA", "CELLMESH_ETCD_CERT", "CELLMESH_ETCD_KEY"),
            "db": ("PGSSLROOTCERT", "PGSSLCERT", "PGSSLKEY"),
            "cache": ("CELLMESH_REDIS_CA", "CELLMESH_REDIS_CERT", "CELLMESH_REDIS_KEY"),
        }
        for store, names in variables.items():
            files = [release.secret_file("persistence", name) for name in names]
            self.assertEqual(files, [f"{store}-ca/ca.crt", f"{store}-me/tls.crt", f"{store}-me/tls.key"])
            self.assertEqual(release.users_of(f"{store}-me"), set(SERVICES) if store == "etcd" else {"persistence"})
        self.assertEqual(release.env("persistence")["PGSSLMODE"], "verify-full")
        self.assertEqual(release.env("base")["CELLMESH_ETCD_USER"], "me")
        self.assertEqual(release.env("base")["CELLMESH_ETCD_PASSWORD"], from_secret("registry"))


class Gate(unittest.TestCase):
    def test_guests_are_let_in_until_jwts_are_taken(self) -> None:
        jwt = JWT | {"jwksUrl": "https://id.example.com/keys"}
        releases = Release(), Release(login={"jwt": jwt}), Release(login={"jwt": jwt, "guests": True})
        self.assertEqual([release.env("gate")["CELLMESH_GUESTS"] for release in releases], ["true", "false", "true"])
        # Without guests, `helm test` has no bots to play with.
        self.assertEqual(["args" in it.pods["test"]["containers"][0] for it in releases], [True, False, True])
        env = releases[1].env("gate")
        self.assertEqual([env[f"CELLMESH_JWT_{name}"] for name in ("ISSUER", "AUDIENCE", "JWKS")], list(jwt.values()))

    def test_a_jwt_key_or_secret_comes_from_a_secret(self) -> None:
        release = Release(login={"jwt": JWT | {"publicKeySecret": "id"}})
        self.assertEqual(release.secret_file("gate", "CELLMESH_JWT_KEY"), "id/public.pem")
        release = Release(login={"jwt": JWT | {"existingSecret": "id"}})
        self.assertEqual(release.env("gate")["CELLMESH_JWT_SECRET"], from_secret("id", "secret"))
        self.assertEqual(release.users_of("id"), {"gate"})

    def test_the_gate_sees_a_renewal_and_the_test_never_the_key(self) -> None:
        release = Release(gate={"tls": TLS})
        files = [release.secret_file("gate", f"CELLMESH_TLS_{name}") for name in ("CERT", "KEY")]
        self.assertEqual(files, ["play/tls.crt", "play/tls.key"])
        # The kubelet does not update a file that is mounted by itself.
        self.assertNotIn("subPath", release.pods["gate"]["containers"][0]["volumeMounts"][0])
        self.assertIn("--gate=wss://play.example.com:7700/ws", release.pods["test"]["containers"][0]["args"])
        source, path = release.file("test", "SSL_CERT_FILE")
        self.assertEqual(source["secret"]["items"], [{"key": "ca.crt", "path": path}])

    def test_limits_proxies_and_regions(self) -> None:
        claim = {"persistentVolumeClaim": {"claimName": "geoip"}}
        gate = {
            "service": {"type": "NodePort"},
            "connectionsPerAddress": 2_000_000,
            "callsPerSecond": 1_000_000,
            "trustedProxies": ["10.0.0.0/8", "fd00::/8"],
            "proxyProtocol": True,
            "regions": {"volume": claim, "file": "geo/country.mmdb"},
        }
        release = Release(gate=gate)
        names = ("CONNECTIONS_PER_ADDRESS", "CALLS_PER_SECOND", "TRUSTED_PROXIES", "PROXY_PROTOCOL")
        values = [release.env("gate")[f"CELLMESH_{name}"] for name in names]
        self.assertEqual(values, ["2000000", "1000000", "10.0.0.0/8,fd00::/8", "true"])
        self.assertEqual(release.file("gate", "CELLMESH_REGIONS"), (claim, "geo/country.mmdb"))
        self.assertEqual(release.objects["Service", "gate"]["spec"]["externalTrafficPolicy"], "Local")
        # The API server refuses it on a ClusterIP.
        self.assertNotIn("externalTrafficPolicy", Release().objects["Service", "gate"]["spec"])
