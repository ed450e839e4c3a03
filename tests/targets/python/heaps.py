"""Scenarios for scans and samples. Each prints "ready", and goes on until its input ends."""

import collections
import ctypes
import gc
import json
import select
import sys
import threading
import time
import weakref

import extension  # type: ignore

SESSIONS: list[object] = []
WEAKLY: list[object] = []


class Session:
    def __init__(self, number: int) -> None:
        self.name = f"user {number}"


class Node:
    def __init__(self) -> None:
        self.itself = self


class Padded:
    __slots__ = ("only",)


PADDED = Padded()


def has_input(seconds: float) -> bool:
    return bool(select.select([sys.stdin], [], [], seconds)[0])


def still() -> None:
    SESSIONS.append([[Session(number) for number in range(20000)]])
    WEAKLY.extend(weakref.ref(session) for session in SESSIONS[0][0])  # type: ignore[index]
    # What an earlier object has left in its padding is the shorter way to the sessions.
    padding = ctypes.c_void_p.from_address(id(PADDED) + Padded.__basicsize__)
    padding.value = id(SESSIONS[0][0])  # type: ignore[index]
    queue = collections.deque(number + 0.5 for number in range(5000))
    gc.collect()
    gc.disable()
    for _ in range(3000):
        Node()
    for _ in range(1000):
        extension.forget_token()
    print("blocks", sys.getallocatedblocks(), "ready", flush=True)
    sys.stdin.read()
    queue.clear()


def render_page() -> None:
    json.loads(json.dumps([{"id": row + 1000, "user": f"u{row}"} for row in range(100)]))
    len([bytes(300) for _ in range(20)])


def open_session(number: int) -> None:
    SESSIONS.append({"id": number, "user": f"u{number}"})


def grow_with_threads() -> None:
    print("ready", flush=True)
    while not has_input(0.02):
        for number in range(40):
            thread = threading.Thread(target=open_session, args=(number,))
            thread.start()
            thread.join()


def grow() -> None:
    print("ready", flush=True)
    while not has_input(0.02):
        render_page()
        for _ in range(40):
            open_session(time.monotonic_ns() % 10**9)
            extension.forget_token()


def revisit() -> None:
    """After a line of input, it also takes a reference to each of its objects all the time."""
    print("ready", flush=True)
    while True:
        SESSIONS.extend(f"user {number}" for number in range(50))
        if has_input(0.02):
            for _ in range(20):
                len(list(SESSIONS))


def spin() -> None:
    while True:
        render_page()


def doze() -> None:
    time.sleep(1000)


def work() -> None:
    for target in (spin, doze):
        threading.Thread(target=target, daemon=True).start()
    time.sleep(0.05)
    print("ready", flush=True)
    sys.stdin.read()


globals()[sys.argv[1]]()
