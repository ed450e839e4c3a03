"""usage: report.py MEMTRACE DIRECTORY TRACED chromium|firefox [TEST...]

Run by tests/integration/report/html.c, which makes the recordings in DIRECTORY and the traced
one."""

import sys
import unittest
from contextlib import ExitStack
from pathlib import Path

from benchmark.chromium import new_browser
from figures import Figures
from firefox import Firefox
from handling import Handling
from navigation import Navigation
from pages import PageTest

__all__ = ["Figures", "Handling", "Navigation"]

if __name__ == "__main__":
    with ExitStack() as stack:
        if sys.argv[4] == "firefox":
            PageTest.browser = stack.enter_context(Firefox())
        else:
            PageTest.browser = stack.enter_context(new_browser())
        PageTest.program, PageTest.traced = sys.argv[1], sys.argv[3]
        PageTest.directory = Path(sys.argv[2])
        unittest.main(argv=[sys.argv[0], *sys.argv[5:]])
