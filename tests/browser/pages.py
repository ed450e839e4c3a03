"""What the tests of the HTML report are written with. They all share one browser."""

import itertools
import json
import subprocess
import unittest
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import urlencode

from benchmark.chromium import UNTIL_SHOWN, Browser
from firefox import Firefox

# Each row as its name and its figures by column: [value, low, high, whether it is an estimate].
READ_TABLE = """(name => {
    const box = document.querySelector(`[data-table="${name}"]`);
    if (!box) return [];
    for (let more; more = box.querySelector('[data-key$=":more"]');) more.click();
    const titles = [...box.querySelectorAll('th')].map(head => head.textContent);
    return [...box.querySelectorAll('tbody tr')].map(row => ({
        name: (row.querySelector('.name') || row.cells[0]).textContent,
        ...Object.fromEntries([...row.cells].map((cell, index) => {
            const figure = cell.querySelector('[data-value]');
            return [titles[index], figure ? [...['value', 'low', 'high'].map(field =>
                Number(figure.dataset[field] || figure.dataset.value)),
                /≈| to /.test(figure.textContent)] : cell.textContent];
        })),
    }));
})"""


class PageTest(unittest.TestCase):
    browser: ClassVar[Browser | Firefox]
    program: ClassVar[str]
    directory: ClassVar[Path]
    traced: ClassVar[str]
    numbers = itertools.count()
    maxDiff = 2000

    def tearDown(self) -> None:
        problems, requests = self.browser.problems[:], self.browser.requests[:]
        self.browser.problems.clear()
        self.browser.requests.clear()
        self.assertEqual(problems, [])
        self.assertEqual([url for url in requests
                          if not url.startswith("data:")
                          and not url.partition("#")[0].endswith((".html", ".svg"))], [])

    def memtrace(self, command: str, recording: str, *options: str) -> str | None:
        """Gives None if memtrace refuses."""
        done = subprocess.run([self.program, command, self.directory / recording, *options],
                              capture_output=True, encoding="utf-8", check=False)
        self.assertIn(done.returncode, (0, 1), done.stderr)
        self.assertNotIn("Sanitizer", done.stderr)
        return None if done.returncode else done.stdout

    def report(self, recording: str, *options: str) -> Any:
        return json.loads(self.memtrace("report", recording, "--json", "-T", "0", *options) or "0")

    def open(self, recording: str, *options: str) -> Path:
        page = self.directory / f"{next(self.numbers)}.html"
        self.assertIsNotNone(
            self.memtrace("export", recording, "--format", "html", "-o", str(page), *options))
        self.browser.open(page)
        return page

    def open_svg(self, recording: str, *options: str) -> None:
        picture = self.directory / f"{next(self.numbers)}.svg"
        self.memtrace("export", recording, "--format", "svg", "-o", str(picture), *options)
        self.browser.navigate(picture.absolute().as_uri())

    def resize(self, width: int, height: int) -> None:
        self.browser.resize(width, height)
        self.addCleanup(self.browser.resize, 1280, 1000)

    def reload(self) -> None:
        self.browser.reload()
        self.browser.evaluate(UNTIL_SHOWN)

    def travel(self, steps: int) -> None:
        """Goes back or forward in the history."""
        self.browser.evaluate(f"""new Promise(done => {{
            addEventListener('hashchange', () => done(), {{once: true}});
            history.go({steps});
        }})""")

    def go(self, **fields: object) -> None:
        """Selects through the address, as a link to the page does."""
        fragment = urlencode({name.rstrip("_"): value for name, value in fields.items()})
        self.browser.evaluate(f"""new Promise(done => {{
            addEventListener('hashchange', () => done(), {{once: true}});
            location.hash = '{fragment}&visit={next(self.numbers)}';
        }})""")

    def each(self, selector: str, expression: str = "it.textContent") -> Any:
        return self.browser.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(it => {expression})")

    def text(self, selector: str) -> str:
        return "\n".join(self.each(selector))

    def value(self, selector: str) -> float:
        return float(self.each(f"{selector} [data-value]", "it.dataset.value")[0])

    def table(self, name: str) -> Any:
        return self.browser.evaluate(f"{READ_TABLE}({json.dumps(name)})")

    def span(self) -> tuple[float, float]:
        """The selected time, in seconds."""
        start, end = self.each("#selection b", "[it.dataset.start, it.dataset.end]")[0]
        return int(start) / 1e9, int(end) / 1e9

    def box(self, selector: str, text: str | None = None) -> Any:
        """Where the first such element lies, once it has been scrolled to."""
        return self.browser.evaluate(f"""(text => {{
            const it = [...document.querySelectorAll({json.dumps(selector)})]
                .find(one => text === null || one.textContent === text);
            const {{top, bottom}} = it.getBoundingClientRect();
            scrollBy(0, (top + bottom - innerHeight) / 2);
            return it.getBoundingClientRect().toJSON();
        }})({json.dumps(text)})""")

    def click(self, selector: str, text: str | None = None) -> None:
        self.click_at(self.box(selector, text))

    def click_at(self, box: Any) -> None:
        for kind in ("mouseMoved", "mousePressed", "mouseReleased"):
            self.browser.mouse(kind, box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def drag(self, start: float, end: float) -> None:
        """Between two fractions of the timeline."""
        box = self.box("#surface")
        first, last = (box["x"] + box["width"] * fraction for fraction in (start, end))
        y = box["y"] + box["height"] / 3
        self.browser.mouse("mousePressed", first, y, held=True)
        self.browser.mouse("mouseMoved", (first + last) / 2, y, held=True)
        self.browser.mouse("mouseMoved", last, y, held=True)
        self.browser.mouse("mouseReleased", last, y)

    def press(self, *keys: str) -> None:
        for key in keys:
            self.browser.press(key)
