"""Two greenlets take turns, and each allocates in a function of its own."""

import ctypes
import sys

import greenlet  # type: ignore

SIZE = 1_000_000
TURNS = 10

malloc = ctypes.CDLL(None).malloc
hub = greenlet.getcurrent()


def read() -> None:
    while True:
        malloc(SIZE)
        hub.switch()


def write() -> None:
    while True:
        malloc(SIZE)
        hub.switch()


def switch_from(depth: int, other: greenlet.greenlet) -> None:
    if depth:
        list(map(switch_from, [depth - 1], [other]))
    else:
        other.switch()


print("ready", flush=True)
sys.stdin.readline()
both = [greenlet.greenlet(read), greenlet.greenlet(write)]
for turn in range(TURNS):
    for each in both:
        switch_from(TURNS - turn, each)
