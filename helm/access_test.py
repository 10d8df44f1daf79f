"""Secrets, logins and TLS: what each pod is given, and what it is not."""

import unittest

from release import JWT, SERVICES, Release, from_secret, template

TLS = {"existingSecret": "play", "host": "play.example.com"}
ADMIN_TLS = {"existingSecret": "ops", "host": "admin.example.com", "caSecret": "ops-ca"}
GENERATED = {
    "mesh": "demo-mesh:secret",
    "admin": "demo-admin:token",
    "etcd": "demo-etcd:password",
    "postgresql": "demo-postgresql:password:data-demo-postgresql-0",
    "redis": "demo-redis:password",
}


class Secrets(unittest.TestCase):
    def test_no_render_holds_one_so_a_second_is_the_same(self) -> None:
        self.assertEqual(Release().names("Secret"), set())
        self.assertEqual(template({}).stdout, template({}).stdout)

    def test_a_hook_makes_them_before_an_install_or_upgrade(self) -> None:
        release = Release()
        self.assertEqual(release.generated_secrets(), set(GENERATED.values()))
        hooks = {
            kind: it["metadata"]["annotations"] for (kind, name), it in release.objects.items() if name == "secrets"
        }
        self.assertEqual({it["helm.sh/hook"] for it in hooks.values()}, {"pre-install,pre-upgrade"})
        weights = {kind: int(it["helm.sh/hook-weight"]) for kind, it in hooks.items()}
        self.assertGreater(weights.pop("Job"), max(weights.values()))

    def test_the_hook_alone_has_a_token_and_reads_no_other_secret(self) -> None:
        release = Release(admin={"existingSecret": "ours"}, etcd={"url": "http://a:2379"})
        self.assertEqual(
            {name for name, pod in release.pods.items() if pod["automountServiceAccountToken"]}, {"secrets"}
        )
        rules = release.objects["Role", "secrets"]["rules"]
        self.assertEqual(
            [(rule["resources"], rule["verbs"], rule.get("resourceNames")) for rule in rules],
            [
                (["secrets"], ["get", "patch"], ["demo-mesh", "demo-postgresql", "demo-redis"]),
                (["secrets"], ["create"], None),
                (["persistentvolumeclaims"], ["get"], ["data-demo-postgresql-0"]),
            ],
        )

    def test_a_changed_hook_has_a_new_name(self) -> None:
        old, new = Release(), Release(image={"repository": "cellmesh", "tag": "next"})
        self.assertNotEqual(*(release.objects["Job", "secrets"]["metadata"]["name"] for release in (old, new)))

    def test_the_bundled_etcd_gets_a_password(self) -> None:
        for secret, release in (("demo-etcd", Release()), ("ours", Release(etcd={"existingSecret": "ours"}))):
            for service in SERVICES:
                env = [release.env(service)[f"CELLMESH_ETCD_{name}"] for name in ("USER", "PASSWORD", "ENABLE_AUTH")]
                self.assertEqual(env, ["root", from_secret(secret), "true"])

    def test_the_token_is_only_where_the_admin_service_leads(self) -> None:
        release = Release()
        self.assertEqual(release.users_of("demo-mesh"), set(SERVICES))
        self.assertEqual(release.users_of("demo-admin"), {"persistence"})
        selector = release.objects["Service", "admin"]["spec"]["selector"]
        self.assertEqual(selector, release.objects["Deployment", "persistence"]["spec"]["selector"]["matchLabels"])

    def test_existing_ones_replace_them(self) -> None:
        for component, secret in GENERATED.items():
            others = Release(**{component: {"existingSecret": "ours"}}).generated_secrets()
            self.assertEqual(others, set(GENERATED.values()) - {secret})
        release = Release(**{component: {"existingSecret": "ours"} for component in GENERATED})
        self.assertNotIn("secrets", {name for _, name in release.objects})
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
        self.assertNotIn("CELLMESH_ETCD_ENABLE_AUTH", release.env("base"))

    def test_sentinels_take_tls_and_a_password_of_their_own(self) -> None:
        url = "rediss+sentinel://me@a:26379,[fd00::1]:26379/world/2"
        redis = {"url": url, "existingSecret": "cache", "sentinelSecret": "watch", "tls": {"caSecret": "ca"}}
        env = Release(redis=redis).env("persistence")
        values = [env[f"CELLMESH_REDIS_{name}"] for name in ("URL", "PASSWORD", "SENTINEL_PASSWORD")]
        self.assertEqual(values, [url, from_secret("cache"), from_secret("watch")])

    def test_only_the_bundled_postgresql_goes_without_tls(self) -> None:
        self.assertRegex(Release().env("persistence")["CELLMESH_DATABASE_URL"], r"\?sslmode=disable$")
        env = Release(postgresql={"url": "postgres://db/world"}).env("persistence")
        self.assertEqual((env["CELLMESH_DATABASE_URL"], env.get("PGSSLMODE")), ("postgres://db/world", None))


class AdminTls(unittest.TestCase):
    def test_every_service_takes_it_and_is_probed_by_it(self) -> None:
        plain, release = Release(), Release(admin={"tls": ADMIN_TLS})
        for service in SERVICES:
            files = [release.secret_file(service, f"CELLMESH_ADMIN_TLS_{name}") for name in ("CERT", "KEY")]
            self.assertEqual(files, ["ops/tls.crt", "ops/tls.key"])
            for probe in ("readinessProbe", "livenessProbe"):
                schemes = [it.pods[service]["containers"][0][probe]["httpGet"]["scheme"] for it in (plain, release)]
                self.assertEqual(schemes, ["HTTP", "HTTPS"])

    def test_ctl_checks_the_certificate_in_persistence_and_in_the_test(self) -> None:
        release = Release(admin={"tls": ADMIN_TLS}, login={"jwt": JWT | {"existingSecret": "id"}})
        self.assertEqual(release.env("persistence")["CELLMESH_ADMIN"], "https://admin.example.com:7702")
        alias = {"ip": "127.0.0.1", "hostnames": ["admin.example.com"]}
        self.assertEqual(release.pods["persistence"]["hostAliases"], [alias])
        self.assertIn("--admin=https://admin.example.com:7702", release.pods["test"]["containers"][0]["command"][-1])
        for pod in ("persistence", "test"):
            self.assertEqual(release.secret_file(pod, "CELLMESH_ADMIN_CA"), "ops-ca/ca.crt")
        self.assertEqual(release.users_of("ops"), set(SERVICES))

    def test_prometheus_checks_it_too(self) -> None:
        release = Release(
            admin={"tls": ADMIN_TLS}, monitoring={"serviceMonitor": True}, networkPolicy={"enabled": False}
        )
        [endpoint] = release.objects["ServiceMonitor", "metrics"]["spec"]["endpoints"]
        config = {"serverName": "admin.example.com", "ca": {"secret": {"name": "ops-ca", "key": "ca.crt"}}}
        self.assertEqual((endpoint["scheme"], endpoint["tlsConfig"]), ("https", config))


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

    def test_each_provider_has_its_own_issuers_audiences_and_keys(self) -> None:
        providers = {
            "google": {"issuer": ["https://g", "g"], "audience": ["android", "web"], "jwksUrl": "https://g/keys"},
            "our_own": JWT | {"publicKeySecret": "own"},
            "partner": JWT | {"publicKeySecret": "theirs"},
            "tools": JWT | {"existingSecret": "tools"},
        }
        release = Release(login={"jwt": {"providers": providers}})
        env = release.env("gate")
        self.assertEqual(
            (env["CELLMESH_JWT_PROVIDERS"], env["CELLMESH_GUESTS"]), ("google,our_own,partner,tools", "false")
        )
        google = [env[f"CELLMESH_JWT_GOOGLE_{name}"] for name in ("ISSUER", "AUDIENCE", "JWKS")]
        self.assertEqual(google, ["https://g,g", "android,web", "https://g/keys"])
        keys = [release.secret_file("gate", f"CELLMESH_JWT_{name}_KEY") for name in ("OUR_OWN", "PARTNER")]
        self.assertEqual(keys, ["own/public.pem", "theirs/public.pem"])
        self.assertEqual(env["CELLMESH_JWT_TOOLS_SECRET"], from_secret("tools", "secret"))
        self.assertNotIn("CELLMESH_JWT_ISSUER", env)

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
