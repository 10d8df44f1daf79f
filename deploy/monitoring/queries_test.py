"""The dashboard's queries are PromQL, and every metric in a query or a rule is one that the servers register."""

import re
import unittest

from prometheus import ALERTS, DASHBOARD, ROOT, dashboard_queries, promtool

# Each way to register a metric: `add(NAME, HELP, VALUE)`, and the shorthands for a histogram and a counter.
# A family whose VALUE names no type is one of counters.
REGISTRATION = re.compile(r'(?:\.add|\.(seconds)|\b(counter))\(\s*"(\w+)",\s*(?:"[^"]*"|help),?\s*(.*)')
HISTOGRAM = ("_bucket", "_sum", "_count")


def registered() -> set[str]:
    names: set[str] = set()
    for source in (*ROOT.glob("crates/*/src/**/*.rs"), *ROOT.glob("services/*/src/**/*.rs")):
        for seconds, counter, name, value in REGISTRATION.findall(source.read_text().partition("\nmod tests {")[0]):
            if seconds or "Histogram" in value:
                names.update(f"cellmesh_{name}{suffix}" for suffix in HISTOGRAM)
            elif value.startswith(("Gauge", "Family::<_, Gauge")):
                names.add(f"cellmesh_{name}")
            elif counter or value.startswith(("Counter", "Family")):
                names.add(f"cellmesh_{name}_total")
    return names


class Queries(unittest.TestCase):
    def test_the_dashboard_speaks_promql(self) -> None:
        rules = [{"record": f"query_{number}", "expr": query} for number, query in enumerate(dashboard_queries())]
        self.assertTrue(rules)
        promtool("check", "rules", document={"groups": [{"name": "dashboard", "rules": rules}]})

    def test_every_metric_exists(self) -> None:
        known = registered()
        for file in (ALERTS, DASHBOARD):
            named = set(re.findall(r"\bcellmesh_\w+", file.read_text()))
            self.assertTrue(named)
            self.assertEqual(named - known, set(), file.name)
