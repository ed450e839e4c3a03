"""A reader finds what they look for, and keeps their place, in the page and in SVG files."""

import json
from collections.abc import Callable
from typing import Any

from pages import PageTest

# These are in the recording "deep", which holds 100,000 bytes.
UNNAMED = "[python3.11+0x62d1d9]"
OPERATOR = "operator||(A const&, B*)"
NAME_SEARCHES = {UNNAMED: 400, f" {UNNAMED}\t": 400, "[python3.11+0x62d1da]": 0, OPERATOR: 9600,
                 "operator||(A  const&, …": 9600, "operator||(C)": 0, f"{UNNAMED}|^spire$": 10400,
                 "^tower_\\d+$": 80000}
SITE_SEARCHES = {"libpython3.11.so": 400, "/usr/lib/libpy": 400, "usr": 0, "demo.c:39001": 9600,
                 "spire demo.c:41100": 10}
# The texts of all that sticks out of the window, or of a box that would cut it off.
CUT_OFF = """[...document.querySelectorAll('.figure, td, th, button, select, code, #axis span')]
    .filter(it => {
        const {left, right, width} = it.getBoundingClientRect();
        const box = it.parentElement.closest('td, .table, .card, html').getBoundingClientRect();
        return width && (left < box.left - 1 || right > box.right + 1);
    }).map(it => it.textContent)"""


class Navigation(PageTest):
    def setUp(self) -> None:
        self.resize(1100, 600)

    def place(self, selector: str, text: str) -> Any:
        """Where it lies on the screen once that has been painted, without scrolling to it."""
        self.browser.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        return next(box for name, box in self.each(
            selector, "[it.textContent, it.getBoundingClientRect().toJSON()]") if name == text)

    def paste(self, text: str) -> None:
        self.each("#search",
                  f"(it.value = {json.dumps(text)}, it.dispatchEvent(new Event('input')))")

    def search_svg(self, text: str) -> None:
        self.browser.evaluate(f"void (window.prompt = () => {json.dumps(text)})")
        self.press("/")

    def focus(self) -> str:
        """The id of the part of the page that has the focus."""
        return str(self.browser.evaluate("document.activeElement.closest('[id]')?.id"))

    def test_a_search_finds_what_was_pasted(self) -> None:
        self.open("deep")
        for text, size in {**NAME_SEARCHES, **SITE_SEARCHES}.items():
            self.paste(text)
            self.assertEqual(self.value(".matched"), size, text)
        self.paste("demo.c:39001")
        self.assertEqual(self.each("#flame .found"), ["main"])
        self.paste(" ")
        self.assertEqual(self.each(".matched, .searched"), [])
        self.paste("libpython3.11.so")
        for key, table in (("2", "Functions"), ("3", "Stacks")):
            self.press(key)
            self.assertEqual([row["name"] for row in self.table(table)], [UNNAMED])
        self.open_svg("deep")
        for text, size in NAME_SEARCHES.items():
            self.search_svg(text)
            self.assertEqual(float(self.text("#matched").partition("%")[0]), size / 1000, text)

    def test_no_filter_acts_unseen(self) -> None:
        self.open(self.traced)
        self.click("#suspects button", "Live stacks")
        stacks = len(self.table("Stacks"))
        self.press("/", *"zz")
        self.assertIn(f"0 of {stacks} stacks", self.text(".matched"))
        self.press("Escape")
        self.assertEqual((self.each("#search", "it.value"), len(self.table("Stacks"))),
                         ([""], stacks))
        self.press("v", "2")
        name = self.each("tbody button")[0]
        self.click("tbody button")
        self.assertIn(f"through {name}:", self.text(".matched"))
        self.press("1", "3")
        self.assertEqual(self.each(".matched"), [])
        self.press("2")
        self.click("tbody button")
        self.click("#suspects button", "Live stacks")
        self.assertEqual((self.each(".matched"), len(self.table("Stacks"))), ([], stacks))

    def test_back_undoes_one_action_and_a_reload_none(self) -> None:
        def shown() -> Any:
            return (self.span(), self.each("#flame .above"), self.each("#search", "it.value"),
                    self.each("#tabs [aria-selected=true], th[aria-sort]"))

        self.open("exact", "--view", "alloc", "--pid", "100")
        seen = [shown()]
        actions: list[Callable[[], None]] = [
            lambda: self.drag(0.2, 0.8), lambda: self.click("#flame div", "odd"),
            lambda: self.press("/", *"leaf", "Enter"), lambda: self.press("2"),
            lambda: self.click("th button", "Total")]
        for action in actions:
            action()
            self.assertNotIn(shown(), seen)
            seen.append(shown())
        self.reload()
        self.assertEqual(shown(), seen.pop())
        while seen:
            self.travel(-1)
            self.assertEqual(shown(), seen.pop())
        self.travel(2)
        self.reload()
        self.assertEqual(self.text("#details .name"), "odd")
        self.assertTrue(0 < self.place("#flame div", "odd")["y"] < 580)

    def test_a_zoom_leaves_the_clicked_frame_in_its_place(self) -> None:
        for width in (1100, 390):
            self.browser.resize(width, 600)
            self.open("deep")
            for name in ("spire", "main", "tower_60", "tower_40"):
                box = self.box("#flame div", name)
                self.click_at(box)
                self.assertAlmostEqual(self.place("#flame div", name)["y"], box["y"], delta=1)
                self.assertEqual(self.text("#details .name"), name)
            self.press("Escape")
            self.assertTrue(0 < self.place("#flame div", "all")["y"] < 580)
            self.assertEqual(self.text("#details .name"), "all")

    def test_an_svg_keeps_its_place_and_its_zoom(self) -> None:
        def assert_in_sight(name: str) -> None:
            self.assertTrue(70 < self.place("#graph g:not(.hidden)", name)["y"] < 580, name)

        self.open_svg("deep")
        assert_in_sight("all")
        # These make the picture taller, shorter, and as it was.
        for name in ("spire", "main", "tower_60"):
            box = self.box("#graph g", name)
            self.click_at(box)
            self.assertAlmostEqual(self.place("#graph .cursor", name)["y"], box["y"], delta=1)
            self.assertEqual(self.each("#tip tspan")[0], name)
        self.search_svg("tower_7")
        self.reload()
        assert_in_sight("tower_60")
        self.assertEqual((self.each("#graph .cursor"), self.text("#matched")),
                         (["tower_60"], "80.0% matches"))
        self.click_at(self.place("#reset", "Reset"))
        assert_in_sight("all")
        self.travel(-1)
        assert_in_sight("tower_60")
        self.press("Escape")
        self.search_svg("spire")
        self.browser.evaluate("scrollTo(0, 0)")
        self.click_at(self.place("#reset", "Reset"))
        assert_in_sight("all")
        self.press(*["ArrowUp"] * 2, *["ArrowRight"] * 3, *["ArrowUp"] * 30)
        assert_in_sight("tower_30")

    def test_a_shorter_list_does_not_leave_an_empty_screen(self) -> None:
        self.open("deep")
        self.press("2")
        self.browser.evaluate("scrollTo(0, 1e6)")
        self.press("3")
        self.assertTrue(0 <= self.place("#tabs button", "Stacks")["y"] < 580)

    def test_the_focus_is_never_lost_and_the_help_keeps_the_keys(self) -> None:
        self.open("exact")
        self.press("?", "2", "v", "Escape")
        self.assertEqual((self.each("#help", "it.open"), self.browser.evaluate("location.hash")),
                         ([False], ""))
        self.press("/", "o", "Enter")
        self.assertEqual(self.focus(), "flame")
        self.press("t", "ArrowRight")
        for tab, selector, part in (("1", "#selection button", "timeline"),
                                    ("1", ".matched button", "flame"),
                                    ("2", "tbody button", "panel"),
                                    ("5", ".scope .segments button", "panel"),
                                    ("7", "tbody button", "flame")):
            self.press(tab)
            self.browser.evaluate(f"document.querySelector('{selector}').focus()")
            self.press("Enter")
            self.assertEqual(self.focus(), part, selector)

    def test_the_next_command_is_copied_whole(self) -> None:
        self.open("growth")
        self.click("#diagnosis button")
        label = self.browser.evaluate("""new Promise(done => {
            const copy = document.querySelector('#diagnosis button');
            const look = () => copy.textContent == 'Copy' ? setTimeout(look, 10)
                                                          : done(copy.textContent);
            look();
        })""")
        self.assertEqual(label, "Copied")
        self.click("#search")
        self.browser.paste()
        self.assertEqual(self.each("#search", "it.value"),
                         [self.report("growth")["diagnosis"]["next"]])

    def test_a_narrow_window_has_every_figure_whole(self) -> None:
        for recording, width, keys in (("mixed", 390, "1234567"), ("mixed", 760, "25"),
                                       ("growth", 390, "3")):
            self.browser.resize(width, 600)
            self.open(recording)
            for key in keys:
                self.press(key)
                self.assertEqual(self.browser.evaluate(CUT_OFF), [], (recording, width, key))
                self.assertNotIn(0, self.each("th, td .figure", "it.getClientRects().length"))
                self.assertLessEqual(self.each("html", "it.scrollWidth")[0], width)
        box = self.box("#surface")
        self.browser.mouse("mouseMoved", box["x"] + box["width"] / 2, 300)
        self.assertIn("blocks in use", self.text("#tip"))
        tip = self.each("#tip", "it.getBoundingClientRect().toJSON()")[0]
        self.assertTrue(0 <= tip["left"] < tip["right"] <= 390, tip)
        self.open_svg("deep")
        for selector in ("#graph g", "#search"):
            self.assertLessEqual(self.box(selector)["right"], 390)
