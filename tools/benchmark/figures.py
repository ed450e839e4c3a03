"""Rows, the figures that they give, and how repeated runs become a figure."""

import statistics
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    runs: int
    scale: float

    def scaled(self, amount: int) -> int:
        return max(1, round(amount * self.scale))


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    at_most: float | None = None

    @property
    def met(self) -> bool:
        return self.at_most is None or self.value <= self.at_most

    def __str__(self) -> str:
        text = f"{self.name:<44}{self.value:>12,.3f} {self.unit:<3}"
        if self.at_most is None:
            return text.rstrip()
        return f"{text} target {self.at_most:g} {self.unit}: {'met' if self.met else 'MISSED'}"


@dataclass(frozen=True)
class Row:
    name: str
    measure: Callable[[Settings], Iterable[Figure]]


def medians(settings: Settings, trials: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    """Runs the trials in turn, so that a slow spell of the machine falls on all of them."""
    values: dict[str, list[float]] = {name: [] for name in trials}
    for _ in range(settings.runs):
        for name, trial in trials.items():
            values[name].append(trial())
    return {name: statistics.median(each) for name, each in values.items()}
