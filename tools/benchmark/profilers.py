"""Suppressions and the formats of other profilers, on a recording of many stacks."""

from collections.abc import Iterator
from functools import partial

from .figures import Figure, Row, Settings, medians
from .processes import Failure, new_lab, output_of
from .reading import RECORDING, seconds_of
from .tracers import MEMTRACE

ACTIVE_STACKS = 25_000  # the recording has four times as many
PATTERNS = 200


def many_stacks(settings: Settings) -> Iterator[Figure]:
    with new_lab() as lab:
        path, known = str(lab.directory / "many.db"), lab.directory / "known.supp"
        active = settings.scaled(ACTIVE_STACKS)
        output_of(RECORDING, path, "day", "8", str(active))
        known.write_text("".join(f"leak:Layer19::step_{2850 + 5 * i}(*Request\n"
                                 for i in range(PATTERNS)))
        report = (MEMTRACE, "report", path, "--view", "alloc")
        suppressed = (*report, "--suppressions", str(known))
        export = (MEMTRACE, "export", path, "-o", "-", "--format")
        if "Suppressed: " not in output_of(*suppressed):
            raise Failure("the patterns matched no stack")
        found = medians(settings, {
            f"report on {4 * active:,} stacks": partial(seconds_of, *report),
            f"with {PATTERNS} suppressions": partial(seconds_of, *suppressed),
            "export --format pprof": partial(seconds_of, *export, "pprof"),
            "export --format jeprof": partial(seconds_of, *export, "jeprof"),
        })
        for name, seconds in found.items():
            yield Figure(name, seconds, "s", None if "export" in name else 2)


ROWS = [Row("profilers-many-stacks", many_stacks)]
