"""Allocates in many ways, each time with another size, and prints that size with its own traceback.

Each line of output is a JSON list: the size, and then the function, file and line of each frame,
from the innermost.
"""

import asyncio
import contextlib
import ctypes
import functools
import itertools
import json
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType

import extension  # type: ignore

FIRST_SIZE = 1_000_000
ROUNDS = 20
DEPTH = 150

sizes = itertools.count(FIRST_SIZE)
malloc = ctypes.CDLL(None).malloc
lines: list[str] = []


def noted(size: int) -> int:
    frame: FrameType | None = sys._getframe(1)
    frames = []
    while frame:
        name = getattr(frame.f_code, "co_qualname", frame.f_code.co_name)
        frames.append([name, frame.f_code.co_filename, frame.f_lineno])
        frame = frame.f_back
    lines.append(json.dumps([size, *frames]))
    return size


def allocate() -> int:
    extension.allocate(noted(next(sizes)))
    return 0


class Größe:
    def __init__(self) -> None:
        allocate()

    @property
    def 値(self) -> int:
        return allocate()

    def __getitem__(self, index: int) -> int:
        return allocate()


def produce() -> Iterator[int]:
    yield allocate()
    try:
        yield 0
    except ValueError:
        yield allocate()


def relay() -> Iterator[int]:
    yield from produce()


@contextlib.contextmanager
def entered() -> Iterator[None]:
    allocate()
    yield
    allocate()


def descend(depth: int, then: Callable[[], int]) -> int:
    return descend(depth - 1, then) if depth else then()


async def wait_and_allocate() -> None:
    await asyncio.sleep(0)
    allocate()


async def gather() -> None:
    await asyncio.gather(wait_and_allocate(), wait_and_allocate())


def from_c() -> None:
    extension.call_back(allocate)


def run_plugin(name: str) -> None:
    """Its code differs from that of the one before only in the ends of its names."""
    space: dict[str, Callable[[], int]] = {"allocate": allocate}
    exec(compile(f"def {name}():\n    allocate()", f"/app/plugins/{name}.py", "exec"), space)
    space.pop(name)()


def one_round(number: int) -> None:
    thing = Größe()
    thing.値 + thing[0]
    sorted([1, 2], key=lambda _: allocate())
    [allocate()
     for _ in range(2)]
    generator = relay()
    next(generator), next(generator), generator.throw(ValueError())  # type: ignore[attr-defined]
    with entered():
        pass
    functools.reduce(lambda *_: descend(number, allocate), [1, 2])
    from_c()
    # Without the interpreter's lock.
    malloc(noted(next(sizes)))
    # Each code object is freed at once, and the next can get its address.
    exec(compile("\n" * number + "allocate()", f"<made {number}>", "exec"))
    for letter in "ab":
        run_plugin(f"job_{number:02}{letter}")
    asyncio.run(gather())
    thread = threading.Thread(target=allocate)
    thread.start()
    thread.join()


def main() -> None:
    print("ready", flush=True)
    sys.stdin.readline()
    for number in range(ROUNDS):
        one_round(number)
    descend(DEPTH, allocate)
    print("\n".join(lines), flush=True)


main()
