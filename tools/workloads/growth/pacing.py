"""Paces the rounds of the growing Python workloads."""

import itertools
import time
from collections.abc import Iterator

ROUNDS_PER_SECOND = 50
ROUNDS_PER_TRUTH = 5


def paced_rounds(warm_rounds: int) -> Iterator[int]:
    """Gives each round's number when it is due, and prints "ready" after the warm ones."""
    start = time.monotonic()
    for number in itertools.count():
        time.sleep(max(0, start + number / ROUNDS_PER_SECOND - time.monotonic()))
        yield number
        if number == warm_rounds:
            print("ready", flush=True)
