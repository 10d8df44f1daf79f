"""Who can reach whom, by working out the rendered NetworkPolicies as a network plugin would."""

import unittest
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from itertools import product
from typing import Any

from release import JWT, SERVICES, Release

PORTS = (53, 443, 2379, 3128, 4318, 5432, 6379, 7700, 7701, 7702, 7710, 9411, 16686)
SHUT_IN = ("gate", "base", "game-cell", "pathfinding")
# The pods of the release that may call any address.
FREE = {"persistence", "test", "secrets"}


@dataclass(frozen=True)
class Party:
    labels: dict[str, str]
    # None for a host outside the cluster.
    namespace: str | None = "games"
    address: str = "10.244.0.9"


def pod(component: str, release: str = "demo", namespace: str = "games") -> Party:
    labels = {"name": "cellmesh", "instance": release, "component": component}
    return Party({f"app.kubernetes.io/{key}": value for key, value in labels.items()}, namespace)


STRANGERS = {
    "internet": Party({}, None, "203.0.113.9"),
    "collector": Party({}, None, "192.0.2.1"),
    "neighbour": pod("persistence", release="other"),
    "namesake": pod("persistence", namespace="other"),
    "prometheus": Party({"app": "prometheus"}, "monitoring"),
}


def selects(selector: Any, labels: dict[str, str]) -> bool:
    expressions = selector.get("matchExpressions", [])
    assert all(it["operator"] == "In" for it in expressions)
    has_labels = labels.items() >= selector.get("matchLabels", {}).items()
    return has_labels and all(labels.get(it["key"]) in it["values"] for it in expressions)


def is_peer(peer: Any, party: Party) -> bool:
    if "ipBlock" in peer:
        return ip_address(party.address) in ip_network(peer["ipBlock"]["cidr"])
    if party.namespace is None or not selects(peer.get("podSelector", {}), party.labels):
        return False
    if "namespaceSelector" in peer:
        return selects(peer["namespaceSelector"], {"kubernetes.io/metadata.name": party.namespace})
    return party.namespace == "games"


class Network:
    def __init__(self, **values: Any) -> None:
        release = Release(**values)
        self._policies = [it["spec"] for (kind, _), it in release.objects.items() if kind == "NetworkPolicy"]
        self._parties = {name: pod(name) for name in release.pods} | STRANGERS

    def _allows(self, direction: str, own: Party, other: Party, port: int) -> bool:
        def holds(rule: Any) -> bool:
            ports, peers = rule.get("ports"), rule.get("from" if direction == "Ingress" else "to")
            has_port = not ports or any(it["port"] == port and it.get("protocol", "TCP") == "TCP" for it in ports)
            return has_port and (not peers or any(is_peer(peer, other) for peer in peers))

        own_policies = [it for it in self._policies if is_peer({"podSelector": it["podSelector"]}, own)]
        rules = [it.get(direction.lower(), []) for it in own_policies if direction in it["policyTypes"]]
        return not rules or any(holds(rule) for some in rules for rule in some)

    def _connects(self, source: str, target: str, port: int) -> bool:
        one, other = self._parties[source], self._parties[target]
        return self._allows("Egress", one, other, port) and self._allows("Ingress", other, one, port)

    def callers(self, target: str) -> dict[int, set[str]]:
        found = {port: {name for name in self._parties if self._connects(name, target, port)} for port in PORTS}
        return {port: names for port, names in found.items() if names}

    def ways_out(self, source: str) -> set[tuple[str, int]]:
        return {(name, port) for name, port in product(STRANGERS, PORTS) if self._connects(source, name, port)}


def anywhere(*ports: int) -> set[tuple[str, int]]:
    return set(product(STRANGERS, ports))


class Policies(unittest.TestCase):
    def test_only_the_gates_two_ports_are_public(self) -> None:
        network = Network()
        inner, everyone = {7710: set(SERVICES), 7702: FREE}, {*STRANGERS, *FREE}
        self.assertEqual(network.callers("gate"), inner | {7700: everyone, 7701: everyone})
        for service in ("base", "game-cell", "pathfinding", "persistence"):
            self.assertEqual(network.callers(service), inner)

    def test_each_server_is_open_to_those_that_use_it_and_calls_nobody(self) -> None:
        network = Network()
        expected = {
            "etcd": {2379: set(SERVICES)},
            "postgresql": {5432: {"persistence"}},
            "redis": {6379: {"persistence"}},
            "jaeger": {9411: set(SERVICES)},
        }
        for server, callers in expected.items():
            self.assertEqual(network.callers(server), callers)
            self.assertEqual(network.ways_out(server), set())

    def test_listed_peers_get_the_admin_ports_and_no_more(self) -> None:
        peer = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}}
        network = Network(networkPolicy={"adminFrom": [peer]})
        for service in SERVICES:
            self.assertEqual(network.callers(service)[7702], {*FREE, "prometheus"})
            self.assertEqual(network.callers(service)[7710], set(SERVICES))
        self.assertEqual(network.callers("jaeger")[16686], {"prometheus"})

    def test_only_persistence_calls_out(self) -> None:
        network = Network()
        for service in SHUT_IN:
            self.assertEqual(network.ways_out(service), anywhere(53))
        self.assertEqual(network.ways_out("persistence"), anywhere(*PORTS))

    def test_outside_servers_open_their_ports(self) -> None:
        network = Network(
            etcd={"url": "https://a:2379,https://[fd00::1]:2379"},
            jaeger={"url": "http://collector:4318/otlp"},
            login={"jwt": JWT | {"jwksUrl": "https://id.example.com/keys"}},
        )
        for service in SHUT_IN:
            keys = anywhere(443) if service == "gate" else set()
            self.assertEqual(network.ways_out(service), anywhere(53, 2379, 4318) | keys)

    def test_the_gate_alone_reaches_each_providers_keys_and_the_proxy(self) -> None:
        login = {"jwt": {"providers": {"one": JWT | {"jwksUrl": "https://one/keys"}}}}
        for proxy in ("http://proxy:3128", "proxy:3128"):
            extra = [{"name": "HTTPS_PROXY", "value": proxy}]
            network = Network(login=login, extraEnv=extra)
            self.assertEqual([network.ways_out(it) for it in ("gate", "base")], [anywhere(53, 443, 3128), anywhere(53)])
            self.assertEqual(Network(extraEnv=extra).ways_out("gate"), anywhere(53))

    def test_the_operators_rules_take_their_place(self) -> None:
        rule = {"to": [{"ipBlock": {"cidr": "192.0.2.0/24"}}], "ports": [{"port": 443}]}
        network = Network(jaeger={"url": "https://collector"}, networkPolicy={"egress": [rule]})
        self.assertEqual(network.ways_out("base"), anywhere(53) | {("collector", 443)})
        self.assertEqual(network.callers("etcd"), {2379: set(SERVICES)})

    def test_they_can_be_off(self) -> None:
        self.assertEqual(Release(networkPolicy={"enabled": False}).names("NetworkPolicy"), set())
