"""How long the HTML report takes to open, from the request until it is painted."""

from collections.abc import Iterator
from functools import partial

from .chromium import Browser, new_browser
from .figures import Figure, Row, Settings, medians
from .processes import Failure, new_lab, output_of
from .reading import ACTIVE_STACKS, DAY_INTERVALS, RECORDING, megabytes_of
from .tracers import MEMTRACE

MANY_STACKS = 100_000
# A made-up day has this many stacks for each active one, once they have all had their turn.
STACKS_FOR_EACH_ACTIVE = 4
TIMED_KEY = """new Promise(done => {
    const began = performance.now();
    document.activeElement.dispatchEvent(new KeyboardEvent('keydown', {key: '%s', bubbles: true}));
    requestAnimationFrame(() => setTimeout(() => done((performance.now() - began) / 1000)));
})"""


def seconds_to_select(browser: Browser) -> float:
    browser.press("t")
    return float(browser.evaluate(TIMED_KEY % "ArrowRight"))


def measure(intervals: int, active: int, settings: Settings) -> Iterator[Figure]:
    with new_lab() as lab, new_browser() as browser:
        recording, page = str(lab.directory / "made.db"), lab.directory / "made.html"
        output_of(RECORDING, recording, "day", str(intervals), str(settings.scaled(active)))
        memory = megabytes_of(MEMTRACE, "export", recording, "--format", "html", "--view", "alloc",
                              "-o", str(page))

        def seconds_to_open() -> float:
            browser.navigate("about:blank")
            return browser.open(page)

        found = medians(settings, {"open": seconds_to_open,
                                   "select": partial(seconds_to_select, browser)})
        browser.press("a")
        stacks = int(browser.evaluate("document.getElementById('total').dataset.stacks"))
        if browser.problems or stacks < STACKS_FOR_EACH_ACTIVE * settings.scaled(active) * 0.99:
            raise Failure(f"the page shows {stacks} stacks; its errors: {browser.problems}")
        yield Figure("export's memory", memory, "MB")
        yield Figure("file", page.stat().st_size / 1e6, "MB", 20)
        yield Figure(f"opening a flame graph of {stacks:,} stacks", found["open"], "s", 3)
        yield Figure("selecting another time", found["select"], "s")


ROWS = [
    Row("page-many-stacks", partial(measure, 60, MANY_STACKS // STACKS_FOR_EACH_ACTIVE)),
    Row("page-day", partial(measure, DAY_INTERVALS, ACTIVE_STACKS)),
]
