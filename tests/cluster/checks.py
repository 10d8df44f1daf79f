"""How the test waits, fails and reports progress."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_STARTED = time.monotonic()


class Failure(Exception):
    """The cluster did not do what was promised."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise Failure(message)


def say(message: str) -> None:
    print(f"{time.monotonic() - _STARTED:4.0f}s  {message}", flush=True)


def wait_for(what: str, probe: Callable[[], T | None], seconds: float = 90, period: float = 0.25) -> T:
    """Returns the probe's first truthy answer."""
    deadline = time.monotonic() + seconds
    while not (answer := probe()):
        require(time.monotonic() < deadline, f"waited {seconds:.0f} s for {what}")
        time.sleep(period)
    return answer
