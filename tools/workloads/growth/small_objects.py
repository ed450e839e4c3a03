"""Python programs that grow by small objects, and write the truth as the growth program does.

usage: small_objects.py SCENARIO TRUTH [--healthy]

The truth is what tracemalloc counts for one call of each culprit before the run, times the calls.
The scenario `flat_out` does not sleep, and keeps two counts in the file TRUTH: its rounds, and the
time in ticks. A tick is the time of a short loop, and so follows the speed of a shared machine.
"""

import asyncio
import collections
import ctypes
import itertools
import json
import mmap
import os
import statistics
import struct
import sys
import threading
import time
import tracemalloc
from collections.abc import Callable, Iterator, MutableSequence
from pathlib import Path

from pacing import ROUNDS_PER_SECOND, ROUNDS_PER_TRUTH, paced_rounds

WARM_ROUNDS = 100
MEASURED_CALLS = 3000
HEALTHY = "--healthy" in sys.argv[3:]
KEPT_IF_HEALTHY = 1000
STEPS_OF_A_TICK = tuple(step / 7 for step in range(250)) * 4

Culprit = Callable[[int], object]
numbers = itertools.count(10**6)
calls: collections.Counter[str] = collections.Counter()


def new_store() -> MutableSequence[object]:
    if HEALTHY:
        return collections.deque(maxlen=KEPT_IF_HEALTHY)
    return []


SESSIONS = new_store()
EVENTS = new_store()


def call(culprit: Culprit, times: int) -> None:
    for _ in range(times):
        culprit(next(numbers))
    calls[culprit.__name__] += times


def bytes_per_call(culprit: Culprit) -> float:
    tracemalloc.start()
    call(culprit, MEASURED_CALLS)
    traced, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return 0 if HEALTHY else traced / MEASURED_CALLS


def rounds(*culprits: Culprit) -> Iterator[int]:
    sizes = {culprit: bytes_per_call(culprit) for culprit in culprits}
    for number in paced_rounds(WARM_ROUNDS):
        yield number
        if number % ROUNDS_PER_TRUTH == 0:
            held = {culprit.__name__: round(size * calls[culprit.__name__])
                    for culprit, size in sizes.items()}
            with open(sys.argv[2], "a", encoding="ascii") as file:
                json.dump({"time": time.time(), "pid": os.getpid(), "held": held}, file)
                print(file=file)


def render_page(rows: int = 100) -> None:
    """Makes and drops objects of the types and sizes that the culprits keep."""
    json.loads(json.dumps([{"id": row + 1000, "user": f"u{row}", "seen": row / 7}
                           for row in range(rows)]))


def open_session(number: int) -> None:
    SESSIONS.append({"id": -number, "user": f"u{number}", "seen": time.time()})


def sessions() -> None:
    for _ in rounds(open_session):
        render_page()
        call(open_session, 20)


def rare() -> None:
    """One object in a few hundred stays."""
    for _ in rounds(open_session):
        for _ in range(4):
            render_page()
        call(open_session, 1)


class Event:
    def __init__(self, name: str) -> None:
        self.name = name


def note_click(number: int) -> None:
    EVENTS.append(Event(f"click on the button {number}"))


def note_visit(number: int) -> None:
    EVENTS.append(Event(f"visit of the article {number}"))


def shared() -> None:
    """Two lines make objects that are alike and have one holder, in a burst each half second."""
    for number in rounds(note_click, note_visit):
        render_page()
        if number % (ROUNDS_PER_SECOND // 2) == 0:
            call(note_click, 600)
            call(note_visit, 400)


def threads() -> None:
    """Each request has a new thread, and a local variable holds the cache."""
    cache: dict[int, tuple[str, float]] = {}

    def remember_reply(number: int) -> None:
        cache[number % KEPT_IF_HEALTHY if HEALTHY else -number] = (f"reply {number}", time.time())

    def handle() -> None:
        render_page()
        call(remember_reply, 30)

    for _ in rounds(remember_reply):
        thread = threading.Thread(target=handle)
        thread.start()
        thread.join()


def tasks() -> None:
    """Tasks wait for ever."""
    waiting: set[asyncio.Task[None]] = set()
    loop = asyncio.new_event_loop()

    async def wait_for_reply() -> None:
        await (asyncio.sleep(0.01) if HEALTHY else asyncio.Event().wait())

    async def serve() -> None:
        task = asyncio.create_task(wait_for_reply())
        waiting.add(task)
        task.add_done_callback(waiting.discard)

    def start_request(_: int) -> None:
        loop.run_until_complete(serve())

    for _ in rounds(start_request):
        render_page()
        call(start_request, 5)


def forget_reference(number: int) -> None:
    token = ctypes.py_object(bytes(150 + number % 3))
    ctypes.pythonapi.Py_IncRef(token)
    if HEALTHY:
        ctypes.pythonapi.Py_DecRef(token)


def references() -> None:
    for _ in rounds(forget_reference):
        len([bytes(150 + row % 3) for row in range(500)])
        call(forget_reference, 20)


def time_a_tick() -> float:
    """A loop that allocates nothing, and is so short that a tracer seldom falls into it."""
    began = time.perf_counter()
    max(STEPS_OF_A_TICK)
    return time.perf_counter() - began


def flat_out() -> None:
    Path(sys.argv[2]).write_bytes(bytes(16))
    with open(sys.argv[2], "r+b") as file, mmap.mmap(file.fileno(), 16) as counters:
        print("ready", flush=True)
        ticks, began = 0.0, time.perf_counter()
        for number in itertools.count():
            lengths = []
            for _ in range(8):
                render_page()
                lengths.append(time_a_tick())
            open_session(number)
            ended = time.perf_counter()
            ticks, began = ticks + (ended - began) / statistics.median(lengths), ended
            struct.pack_into("Qd", counters, 0, number, ticks)


SCENARIOS = {scenario.__name__: scenario
             for scenario in (sessions, rare, shared, threads, tasks, references, flat_out)}

if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in SCENARIOS:
        sys.exit(__doc__)
    SCENARIOS[sys.argv[1]]()
