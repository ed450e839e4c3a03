"""Rows, the figures that they give, and how repeated runs become a figure."""

import statistics
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

Result = TypeVar("Result")


@dataclass(frozen=True)
class Settings:
    runs: int
    scale: float
    trials: int
    jobs: int
    stretch: float
    soak_seconds: float

    def scaled(self, amount: int) -> int:
        return max(1, round(amount * self.scale))


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None
    error: float | None = None  # standard error

    @property
    def met(self) -> bool:
        return ((self.at_most is None or self.value <= self.at_most) and
                (self.at_least is None or self.value >= self.at_least))

    def __str__(self) -> str:
        text = f"{self.name:<44}{self.value:>12,.3f} {self.unit:<3}"
        if self.error is not None:
            text += f" s.e. {self.error:.2g};"
        for side, bound in (("at most", self.at_most), ("at least", self.at_least)):
            if bound is not None:
                target = f"{side} {bound:g} {self.unit}".rstrip()
                text += f" target {target}: {'met' if self.met else 'MISSED'}"
        return text.rstrip()


@dataclass(frozen=True)
class Row:
    name: str
    measure: Callable[[Settings], Iterable[Figure]]
    long: bool = False


def medians(settings: Settings, kinds: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    """Runs the kinds in turn, so that a slow spell of the machine falls on all of them."""
    values: dict[str, list[float]] = {name: [] for name in kinds}
    for _ in range(settings.runs):
        for name, run in kinds.items():
            values[name].append(run())
    return {name: statistics.median(each) for name, each in values.items()}


def trials(settings: Settings, trial: Callable[[], Result], count: int) -> list[Result]:
    """Independent runs that measure no time, and so may share the machine."""
    pool = ThreadPoolExecutor(settings.jobs)
    try:
        return list(pool.map(lambda _: trial(), range(count)))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
