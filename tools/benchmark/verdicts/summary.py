"""Prints the results, by row and in total."""

import math
import statistics
from collections.abc import Sequence

from .judge import Outcome, Result, Size

CLOSE = 0.15
NARROW = 2

HEADING = (f"{'row':<34}{'right':>6}{'missed':>7}{'misled':>7}{'after':>7}{'flaps':>6}  "
           "estimate/truth (width of the range; ! if it lacks the truth)")


def size_text(size: Size) -> str:
    if size.figure == "growth":
        return f"growth {size.ratio:.2f}"
    return f"{size.figure} {size.ratio:.2f} ({size.width:.2f}x{'' if size.holds_truth else '!'})"


def run_line(name: str, result: Result) -> str:
    words = [result.verdict.reason, *map(size_text, result.sizes)]
    return (f"{name:<37}{result.verdict.outcome.name.lower():<7}{result.trail:<8}"
            f"{result.scans:>3} scans{result.windows:>4} windows  " +
            "; ".join(filter(None, words))).rstrip()


def row_line(name: str, results: Sequence[Result], with_sizes: bool = True) -> str:
    """The time is the median, and each kind of size is the one that is furthest from the truth."""
    counts = [sum(result.verdict.outcome == outcome for result in results) for outcome in Outcome]
    times = [result.seconds for result in results if result.seconds is not None]
    after = f"{statistics.median(times):.0f} s" if times else "-"
    sizes = sorted((size for result in results for size in result.sizes if with_sizes),
                   key=lambda size: abs(size.ratio - 1))
    worst = {size.figure: size for size in sizes}
    return (f"{name:<34}{counts[0]:>6}{counts[1]:>7}{counts[2]:>7}{after:>7}"
            f"{sum(result.flaps for result in results):>6}  " +
            "; ".join(size_text(worst[figure]) for figure in sorted(worst))).rstrip()


def size_lines(results: Sequence[Result]) -> list[str]:
    lines = []
    for figure in ("rate", "live", "growth"):
        sizes = [size for result in results for size in result.sizes if size.figure == figure]
        if not sizes:
            continue
        close = sum(math.isclose(size.ratio, 1, rel_tol=0, abs_tol=CLOSE) for size in sizes)
        line = (f"{figure}: of {len(sizes)} estimates, {close} are within {CLOSE:.0%}; the median "
                f"is {statistics.median(size.ratio for size in sizes):.2f} of the truth")
        if figure != "growth":
            line += (f"; {sum(size.width <= NARROW for size in sizes)} ranges are within "
                     f"{NARROW}x, and {sum(size.holds_truth for size in sizes)} hold the truth")
        lines.append(line)
    return lines
