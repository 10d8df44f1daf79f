"""Takes the release `demo` back to a dump, and then forward to an export, by the runbook's steps."""

import json
from pathlib import Path

import runbook
from checks import Failure, require, say, wait_for
from kube import Namespace
from pods import Pods

SWAP = ("Stop the world", "Swap", "Start the world", "Delete the replaced world")


def _ctl(namespace: Namespace, *arguments: str) -> str:
    return namespace.kubectl("exec", "deployment/demo-persistence", "--", "cellmesh", "ctl", *arguments)


def _accounts_in_sql(namespace: Namespace) -> set[str]:
    query = "SELECT id FROM cellmesh_entities WHERE kind = 'Account'"
    return set(namespace.kubectl("exec", "demo-postgresql-0", "--", "psql", "-U", "cellmesh", "-Atc", query).split())


def _add_account(namespace: Namespace, pods: Pods, image: str, name: str) -> str:
    """Lets one new guest play, and returns its account once SQL has that."""
    before = _accounts_in_sql(namespace)
    namespace.start_pod(name, image, "bots", "--gate=ws://demo-gate:7700/ws", "--players=1", "--seconds=1", "--json")
    pods.report_of(name, seconds=60)
    [account] = wait_for(f"the account of {name} to be saved", lambda: _accounts_in_sql(namespace) - before, period=1)
    return account


def _is_in_world(namespace: Namespace, account: str) -> bool:
    """Asks the running services, which would also know an account that only a checkpoint in Redis has."""
    try:
        return bool(json.loads(_ctl(namespace, "entity", account))["kind"] == "Account")
    except Failure as failure:
        if "there is no entity" not in str(failure):
            raise
        return False


def check(namespace: Namespace, pods: Pods, image: str, binary: Path) -> None:
    with runbook.operator(namespace, binary) as operator, operator.tunnel("Tunnel"):
        accounts = [_add_account(namespace, pods, image, "before-dump")]
        operator.run("Dump")
        accounts.append(_add_account(namespace, pods, image, "before-export"))
        operator.run("Export")

        operator.run("Restore", *SWAP)
        found = [_is_in_world(namespace, account) for account in accounts]
        require(found == [True, False], f"of the accounts from before and after the dump, the world has {found}")
        accounts.append(_add_account(namespace, pods, image, "after-restore"))
        say("the world went back to a dump, and a new player has played in it")

        operator.run("Import", *SWAP)
        found = [_is_in_world(namespace, account) for account in accounts]
        require(found == [True, True, False], f"of two exported accounts and a later one, the world has {found}")
        _add_account(namespace, pods, image, "after-import")
        say("an export was imported, and a new player has played in it")
