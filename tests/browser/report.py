"""usage: report.py MEMTRACE DIRECTORY TRACED [TEST...]

Run by tests/integration/report/html.c, which makes the recordings in DIRECTORY and the traced
one."""

import sys
import unittest
from pathlib import Path

from benchmark.chromium import new_browser
from figures import Figures
from handling import Handling
from pages import PageTest

__all__ = ["Figures", "Handling"]

if __name__ == "__main__":
    with new_browser() as PageTest.browser:
        PageTest.program, PageTest.traced = sys.argv[1], sys.argv[3]
        PageTest.directory = Path(sys.argv[2])
        unittest.main(argv=[sys.argv[0], *sys.argv[4:]])
