"""The page answers to the mouse and the keyboard, and says what it has to."""

from firefox import Firefox
from pages import PageTest

HOSTILE = "</script><img src=x onerror=\"window.pwned=1\">'\\x1b[31m\\xff\\"


class Handling(PageTest):
    def assert_diagnosis(self, recording: str, *options: str) -> None:
        said = self.report(recording, "--view", "leaks", *options)["diagnosis"]
        self.assertEqual(self.text(".statement").replace("`", ""), said["summary"].replace("`", ""))
        self.assertEqual(self.text("#next"), said["next"] or "")

    def test_it_opens_on_the_suspects_the_mode_and_the_overhead(self) -> None:
        self.open("exact")
        suspects = self.report("exact", "--view", "leaks")["stacks"]
        self.assertIn(f"{len(suspects)} leak suspect", self.text("#suspects h2"))
        self.assertAlmostEqual(self.value(".rate"), suspects[0]["growth_per_second"], 2)
        site = suspects[0]["frames"][0]
        self.assertEqual(self.each(".suspect li")[0], f"{site['function']} demo.c:{site['line']}")
        for words in ("Heap exact", "Overhead ≈ 1.5%", "No event missed"):
            self.assertIn(words, self.each("#badges li"))
        self.open("exact", "--focus", "no such function")
        self.assert_diagnosis("exact", "--focus", "no such function")
        self.assertEqual(self.each(".suspect"), [])

    def test_the_diagnosis_comes_first_and_follows_the_process(self) -> None:
        self.open("scans")
        self.assertEqual(self.each("#top + *", "it.id"), ["diagnosis"])
        self.assert_diagnosis("scans")
        for pid in (100, 200):
            self.go(pid=pid)
            self.assert_diagnosis("scans", "--pid", str(pid))

    def test_suspects_that_only_scans_saw_tell_their_cause_and_holder(self) -> None:
        self.open("growth", "--view", "leaks")
        self.assert_diagnosis("growth")
        shown = [dict(facts) for facts in self.each(".suspect dl", """[...it.querySelectorAll('dt')]
            .map(term => [term.textContent, term.nextSibling.textContent])""")]
        self.assertEqual(
            [(facts["Cause"].partition(":")[0], facts.get("Holder"), facts["Growth"])
             for facts in shown],
            [("retained, likely", "server → dict → entry", "slowing"),
             ("mappings, likely", None, "not slowing"), ("lost, certain", None, "slowing")])
        self.assertEqual(self.each(".sparkline, img"), [])
        self.press("3")
        # JSON gives six digits.
        self.assertEqual([float(f"{row['Growth'][0]:.6g}") for row in self.table("Stacks")],
                         [stack["growth_per_second"]
                          for stack in self.report("growth", "--view", "leaks")["stacks"]])
        self.assertIn("held through server", self.each("tbody .tag"))

    def test_a_leak_with_many_callers_is_one_suspect(self) -> None:
        self.open("scattered")
        stacks = self.report("scattered", "--view", "leaks")["stacks"]
        self.assertGreater(len(stacks), 30)
        self.assertEqual(self.text("#suspects h2"), "1 leak suspect")
        self.assertEqual(len(self.each(".suspect")), 1)
        self.assertAlmostEqual(self.value(".rate"), 100_000, delta=5_000)
        self.assertIn(f"{len(stacks)} stacks that share their first 1 call", self.text(".suspect"))

    def test_it_opens_on_what_was_never_freed_by_the_exit(self) -> None:
        self.open(self.traced)
        # The focus leaves out the pool that libstdc++ keeps, as the verdict must.
        report = self.report(self.traced, "--focus", "^make_")
        self.assertIn(f" in {report['view_total']['blocks']} blocks never freed",
                      self.text("#suspects.bad h2"))
        self.assertEqual(self.value("#suspects"), report["stacks"][0]["actual"])

    def test_threads_that_may_have_been_joined_are_not_called_leaked(self) -> None:
        self.open("joined")
        self.assertEqual(self.text("#suspects.weak h2"), "No leak suspect")
        self.assertNotIn("never freed", self.text("#suspects"))
        self.assertRegex(self.text("#suspects"), "8 blocks of threads .*--mmap")

    def test_rates_leave_out_the_time_in_which_recording_was_stopped(self) -> None:
        self.open("troubled")
        self.assertIn("stopped for 1.00s", self.text("#stopped"))
        self.go(from_=56, to=57)
        self.assertEqual(self.text(".lane.rate .value"), "stopped")

    def test_it_tells_of_losses_and_of_an_unfinished_recording(self) -> None:
        self.open("troubled")
        self.assertRegex(self.text("#alerts"), "Missed: .*1,234")
        self.assertIn("unfinished", self.text("#alerts"))
        self.assertNotIn("No event missed", self.text("#badges"))

    def test_what_was_not_seen_is_not_called_none(self) -> None:
        self.open("blind")
        self.assert_diagnosis("blind")
        self.assertRegex(self.text("#diagnosis"), "grows by.*calls went unseen")
        self.assertEqual(self.each("#diagnosis.good, #suspects:not([hidden])"), [])
        self.assertIn("exact, but some calls went unseen", self.text("#badges"))
        self.assertEqual(self.text(".lane.rate .value"), "none seen")
        self.assertEqual(self.text("#total"), "nothing that was seen")
        self.assertRegex(self.text("#alerts"), "Killed: .* died of SIGBUS at 20.000s")

    def test_dragging_selects_a_time(self) -> None:
        self.open("exact", "--view", "alloc")
        self.drag(40.2 / 60, 9.8 / 60)
        self.assertEqual(self.span(), (10, 40))
        report = self.report("exact", "--view", "alloc", "--from", "10s", "--to", "40s")
        self.assertEqual(self.value("#details"), report["view_total"]["actual"])
        self.drag(40 / 60, 50 / 60)
        self.assertEqual(self.span(), (10, 50))
        self.click("#choices button", "leaks")
        self.assertIn("--view leaks --from 10.000s --to 50.000s", self.text("#caption .alert"))
        self.assertIn("not the selection", self.text("#diagnosis-time:not([hidden])"))
        self.click("#selection button")
        self.assertEqual(self.span(), (0, 60))

    def test_the_keyboard_reaches_everything(self) -> None:
        self.open("exact")
        self.press("t", "ArrowRight", "PageUp", "Tab", "ArrowLeft", "PageDown")
        self.assertEqual(self.span(), (7, 53))
        self.browser.press("ArrowRight", shift=True)
        self.assertEqual(self.span(), (8, 54))
        self.press("a", "v", "w")
        self.assertEqual(self.span(), (0, 60))
        self.assertEqual(self.each("#choices [aria-pressed=true]"), ["alloc", "Requested"])
        self.press("f", "ArrowDown", "ArrowDown", "Enter")
        self.assertEqual(self.text("#details .name"), "main")
        self.assertEqual(self.each("#flame .above"), ["all", "demo (100)"])
        self.press("Escape")
        self.assertEqual(self.each("#flame .above"), [])
        self.press("2", "/", *"leaf_3", "Enter")
        self.assertEqual({row["name"] for row in self.table("Functions")},
                         {"leaf_3", *(f"leaf_3{digit}" for digit in range(7))})
        self.press("?")
        self.assertEqual(self.each("#help", "it.open"), [True])

    def test_an_svg_zooms_searches_and_follows_the_keys(self) -> None:
        view = ("--view", "alloc", "--pid", "100")
        self.open_svg("exact", *view)
        share = (self.report("exact", "--focus", "^odd$", *view)["view_total"]["actual"]
                 / self.report("exact", *view)["view_total"]["actual"])
        width = self.box("#graph g", "all")["width"]
        self.assertAlmostEqual(self.box("#graph g", "odd")["width"], share * width, delta=1)
        self.click("#graph g", "odd")
        self.assertAlmostEqual(self.box("#graph g", "odd")["width"], width, delta=1)
        self.assertNotIn("even", self.each("#graph g:not(.hidden)"))
        self.press("ArrowDown")
        self.assertEqual(self.each("#tip:not(.hidden) tspan")[0], self.each("#graph .below")[-1])
        self.browser.evaluate("void (window.prompt = () => '^odd$')")
        self.press("/")
        self.assertEqual(self.text("#matched"), f"{100 * share:.1f}% matches")
        self.press("Escape")
        self.assertEqual(self.each("#graph .below, #graph .found"), [])
        self.assertIn("even", self.each("#graph g:not(.hidden)"))

    def test_the_flame_graph_zooms_searches_and_inverts(self) -> None:
        self.open("exact", "--view", "alloc", "--pid", "200")
        report = self.report("exact", "--view", "alloc", "--pid", "200", "--focus", "^odd$")
        odd, width = report["view_total"]["actual"], self.box("#flame")["width"]
        self.assertAlmostEqual(self.box("#flame div", "odd")["width"],
                               width * odd / self.value("#total"), delta=1)
        self.click("#flame div", "odd")
        self.assertEqual(self.box("#flame div", "odd")["width"], width)
        self.assertEqual(self.value("#details"), odd)
        self.assertEqual(self.each("#details .site", "[it.textContent, it.title]"),
                         [["demo.c:300", "src/demo.c:300"]])
        self.click("#tools button", "Zoom out")
        self.click("#search")
        self.press(*"odd|leaf_13")
        self.assertEqual(self.each("#flame .found"), ["odd", "leaf_13"])
        self.assertEqual(self.value(".matched"), odd)
        self.click("#tools button", "Invert")
        self.assertLess(self.each("#flame .found", "it.offsetTop")[0], 30)
        self.assertEqual(self.each("#flame div")[-1], "main")
        self.click("#tools button", "Lines")
        self.assertIn("leaf_13 demo.c:13", self.each("#flame div"))

    def test_tables_sort_and_the_picker_chooses_a_process(self) -> None:
        self.open("exact")
        self.click("#tabs button", "Functions")
        self.click("th button", "Total")
        rows = self.table("Functions")
        self.assertEqual((rows[0]["name"], rows[0]["Total"][0]), ("main", self.value("#total")))
        self.assertEqual(sum(row["Self"][0] for row in rows), self.value("#total"))
        self.press("Enter")
        self.assertEqual([row["Total"][0] for row in self.table("Functions")],
                         sorted(row["Total"][0] for row in rows))
        self.each("#process select", "it.focus()")
        self.press("End")
        self.assertEqual(self.value("#total"),
                         self.report("exact", "--pid", "200")["view_total"]["actual"])

    def test_hostile_names_stay_text(self) -> None:
        page = self.open("exact", "--view", "alloc", "--focus", ".|</script><img>")
        self.assertNotIn("<img", page.read_text())
        for tab in ("flame", "functions", "stacks", "scopes", "marks", "processes"):
            self.go(tab=tab)
            self.assertIn(HOSTILE, self.text("#panel"), tab)
            self.assertEqual(self.each("img"), [])
        self.go(pid=200, search=HOSTILE, view=HOSTILE, tab="constructor", from_="NaN", to=-1)
        self.assertEqual(self.text("#title"), HOSTILE)
        self.assertIsNone(self.browser.evaluate("window.pwned"))

    def test_the_policy_blocks_markup_and_outside_resources(self) -> None:
        self.open("exact")
        # Firefox lets a local page show local pictures, whatever its policy.
        source = ("URL.createObjectURL(new Blob())" if isinstance(self.browser, Firefox)
                  else "'missing.png'")
        blocked = self.browser.evaluate("""new Promise(done => {
            const blocked = [];
            addEventListener('securitypolicyviolation', event =>
                blocked.push(event.effectiveDirective) === 2 && done(blocked));
            try { document.body.innerHTML = '<b>'; } catch (refused) {}
            document.body.appendChild(new Image()).src = %s;
        })""" % source)
        self.assertEqual(sorted(blocked), ["img-src", "require-trusted-types-for"])
        # The browser's complaints may come late, but not after the next page.
        self.open("exact")
        self.browser.problems.clear()
        self.browser.requests.clear()

    def test_a_damaged_page_says_so(self) -> None:
        page = self.open("exact")
        page.write_text(page.read_text().replace('octet-stream">', 'octet-stream">AAAA'))
        self.browser.open(page)
        self.assertIn("may be damaged", self.text("#status"))
        self.browser.problems.clear()

    def test_it_is_light_or_dark_and_fits_a_narrow_window(self) -> None:
        def is_dark() -> bool:
            colour = self.each("body", "getComputedStyle(it).backgroundColor")[0]
            return int(colour.removeprefix("rgb(").split(",")[0]) < 128

        self.open("mixed")
        self.assertFalse(is_dark())
        self.browser.prefer("dark")
        self.addCleanup(self.browser.prefer, "light")
        self.open("mixed")
        self.assertTrue(is_dark())
        self.click("#theme")
        self.assertFalse(is_dark())
        self.resize(360, 700)
        for key in "1234567":
            self.press(key)
            self.assertLessEqual(self.each("html", "it.scrollWidth")[0], 360, key)
