"""What a program said of its own growth, over the time that memtrace recorded."""

import json
import statistics
from pathlib import Path

from ..processes import Failure
from ..tracers import Document


class Truth:
    def __init__(self, path: Path, report: Document) -> None:
        start = report["recording_start_unix_ms"] / 1e3
        # The last line may have been cut short by the program's end.
        lines = [json.loads(line) for line in path.read_text().split("\n")[:-1]]
        self.lines = [line for line in lines
                      if report["start_ns"] <= (line["time"] - start) * 1e9 <= report["end_ns"]]
        if len(self.lines) < 2:
            raise Failure("the program wrote no truth during the trace")
        self.pid: int = self.lines[-1]["pid"]

    def slope(self, values: list[int]) -> float:
        return statistics.linear_regression([line["time"] for line in self.lines], values).slope

    def held(self, function: str) -> list[int]:
        return [line["held"].get(function, 0) for line in self.lines]

    def rate(self, function: str) -> float:
        return self.slope(self.held(function))

    def added(self, function: str) -> int:
        held = self.held(function)
        return held[-1] - held[0]

    def anonymous_rate(self) -> float:
        return self.slope([line["anonymous"] for line in self.lines])
