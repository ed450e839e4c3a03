"""The page's figures are those of `memtrace report`."""

from typing import Any

from pages import PageTest

HEAP = {"Actual": "actual", "Requested": "requested", "Blocks": "blocks"}
COLUMNS = {"cpu": {"Time": "ns"}, "wall": {"Time": "ns"},
           "faults": {"Bytes": "bytes", "Faults": "faults"},
           "mmap": {"Bytes": "bytes", "Mappings": "mappings"}}
SCAN_VIEWS = ("heap", "lost", "holders")
SCAN = {"Bytes": "actual", "Blocks": "blocks"}
VIEWS = ("live", "alloc", "peak", "temporary", "freed", "churn", "churn-alloc", *COLUMNS)
SCOPE_VIEWS = ("alloc", "freed", "peak", "live", "churn", "churn-alloc")
CALL_FIGURES = ("Requested", "Added", "Peak", "Largest", "Allocations", "Frees")
SUMMED = ("requested", "added", "allocations", "frees")
SCOPE_FIGURES = {"Calls": "calls", "Max peak": "peak", "Max request": "largest",
                 **{f"Total {key}": key for key in SUMMED}}


def leaf_of(stack: Any) -> str:
    return str(stack["frames"][0]["function"]) if stack["frames"] else "[no common frame]"


def times(span: tuple[float, float]) -> list[str]:
    return ["--from", f"{span[0]:.9f}s"] * (span[0] > 0) + ["--to", f"{span[1]:.9f}s"]


class Figures(PageTest):
    def setUp(self) -> None:
        # Painting would take most of the time.
        self.resize(760, 120)

    def assert_stacks(self, report: Any, view: str) -> None:
        columns = SCAN if view in SCAN_VIEWS else COLUMNS.get(view, HEAP)
        shown = sorted((row["name"], [row[title] for title in columns])
                       for row in self.table("Stacks"))
        said = sorted((leaf_of(stack), [stack[key] for key in columns.values()], index)
                      for index, stack in enumerate(report["stacks"]))
        self.assertEqual([(name, [figure[0] for figure in figures]) for name, figures in shown],
                         [(name, values) for name, values, _ in said])
        for (_, figures), (_, values, index) in zip(shown, said):
            stack = report["stacks"][index]
            for figure, value, key in zip(figures, values, columns.values()):
                bounds = stack.get("ranges", {}).get(key, {"low": value, "high": value})
                self.assertAlmostEqual(figure[1], bounds["low"], delta=1.5 + value / 1e6)
                self.assertAlmostEqual(figure[2], bounds["high"], delta=1.5 + value / 1e6)
                self.assertEqual(figure[3], stack["estimate"])

    def assert_views(self, recording: str, views: tuple[str, ...], options: list[str],
                     **fields: object) -> None:
        for view in views:
            with self.subTest(recording=recording, view=view, options=options):
                self.go(view=view, tab="stacks", **fields)
                report = self.report(recording, "--view", view, "--weight", "actual", *options)
                if report:
                    self.assert_stacks(report, view)
                else:
                    self.assertEqual(self.text("#total"), "not known")

    def assert_totals(self, recording: str, options: list[str], stopped: int = 0) -> None:
        report = self.report(recording, *options)
        totals, seconds = report["totals"], (report["end_ns"] - report["start_ns"]) / 1e9
        seconds -= stopped
        self.assertEqual(self.span(), (report["start_ns"] / 1e9, report["end_ns"] / 1e9))
        self.assertEqual(self.value(".lane.heap .value"), totals["live_actual"])
        self.assertEqual(self.value(".lane.rss .value"), report["memory"]["rss"])
        self.assertAlmostEqual(self.value(".lane.rate") * seconds, totals["allocated_actual"], 2)
        self.assertAlmostEqual(self.value(".lane.cpu") * seconds, report["cpu"]["ns"], 2)
        self.assertEqual(self.each(".lane.heap .note [data-value]", "Number(it.dataset.value)"),
                         [totals["peak_actual"]] * (totals["peak_actual"] is not None))

    def assert_selections(self, recording: str, spans: list[tuple[int, int, int]]) -> None:
        self.open(recording)
        self.assert_views(recording, (*VIEWS, "leaks"), [])
        self.assert_totals(recording, [])
        for start, end, pid in spans:
            options = times((start, end)) + ["--pid", str(pid)] * (pid > 0)
            self.assert_views(recording, VIEWS, options, from_=start, to=end, pid=pid)
            self.assert_totals(recording, options)

    def test_exact_figures_agree_across_an_exec_and_a_rebase(self) -> None:
        self.assert_selections("exact", [(0, 22, 0), (20, 55, 0), (31, 52, 200)])

    def test_estimates_and_their_ranges_agree_across_changes_of_mode(self) -> None:
        self.assert_selections("mixed", [(2, 14, 0), (20, 38, 0), (10, 45, 200), (25, 58, 100)])

    def test_merged_steps_mark_every_figure_that_is_not_the_truth(self) -> None:
        self.open("long")
        marked = 0
        for start, end in ((0, 641), (333, 1001), (905, 1200), (1251, 1320)):
            self.go(from_=start, to=end)
            span = self.span()
            self.assertIn("Rounded to steps of about", self.text("#selection"))
            self.assertLess(max(abs(span[0] - start), abs(span[1] - end)), 5)
            self.assert_views("long", ("alloc", "peak"), times(span), from_=start, to=end)
            self.assert_totals("long", times(span))
            for view, key in (("live", "actual"), ("churn-alloc", "actual"), ("mmap", "bytes")):
                self.go(view=view, tab="stacks", from_=start, to=end)
                truth = self.report("long-truth", "--view", view, *times(span))
                sizes = {leaf_of(stack): stack[key] for stack in truth["stacks"]}
                for row in self.table("Stacks"):
                    value, _, _, is_estimate = row[key.title()]
                    marked += is_estimate
                    if not is_estimate:
                        self.assertEqual(value, sizes.get(row["name"], 0), (view, span, row))
                total = truth["view_total"][key]
                self.assertAlmostEqual(self.value("#total"), total, delta=total / 5)
        self.assertGreater(marked, 0)

    def assert_scopes(self, recording: str, options: list[str], **fields: object) -> None:
        self.go(tab="scopes", **fields)
        scopes = self.report(recording, *options)["scopes"]
        self.assertEqual(
            [[row["name"], *(row[title][0] for title in SCOPE_FIGURES)]
             for row in self.table("Scopes")],
            [[scope["scope"], *(scope[key] for key in SCOPE_FIGURES.values())] for scope in scopes])
        self.assertEqual(
            [[row[f"Mean {key}"][0] for key in SUMMED] for row in self.table("Scopes")],
            [[scope[key] / scope["calls"] for key in SUMMED] for scope in scopes])
        self.assertEqual(
            {tuple(row[title][0] for title in CALL_FIGURES) for row in self.table("Worst calls")},
            {tuple(call[title.lower()] for title in CALL_FIGURES)
             for calls in scopes[0]["worst_calls"].values() for call in calls})

    def test_scopes_agree_in_merged_steps(self) -> None:
        self.open("long-truth")
        self.go(from_=500, to=900)
        options = times(self.span())
        self.assert_scopes("long-truth", options, from_=500, to=900)
        self.assert_views("long-truth", SCOPE_VIEWS, [*options, "--scope", "handle=get"],
                          from_=500, to=900, scope=1)

    def test_a_traced_scope_agrees_and_shows_its_shared_callers_once(self) -> None:
        self.open(self.traced)
        self.assert_scopes(self.traced, [])
        self.assert_views(self.traced, SCOPE_VIEWS, ["--scope", "handle"], scope=1)
        self.go(tab="scopes")
        self.click(".scope button", "live")
        stacks = self.report(self.traced, "--scope", "handle", "--view", "live")["stacks"]
        self.assertEqual(sorted(row["Freed later"][0] for row in self.table("Stacks")),
                         sorted(stack["freed_later"]["actual"] for stack in stacks))
        self.assertIn("main", self.each("#shared .name"))
        self.click("#tabs button", "Flame graph")
        self.assertNotIn("main", self.each("#flame div"))

    def test_sizes_and_snapshots_agree(self) -> None:
        self.open("exact")
        report = self.report("exact", *times((12, 44)))
        self.go(tab="sizes", from_=12, to=44)
        self.assertEqual([row["Requested bytes"][0] for row in self.table("Sizes")],
                         [size["requested"]["bytes"] for size in report["sizes"]])
        self.go(tab="marks", from_=12, to=44)
        self.assertEqual([(row["Snapshot"], row["Live heap"][0]) for row in self.table("Marks")],
                         [(f"#{one['number']}", one["live_actual"]) for one in report["snapshots"]])
        self.click("[data-table=Marks] button", "#3")
        self.assertEqual(self.span(), (12, 30))
        self.click("[data-table=Marks] tbody tr:last-child td:last-child button")
        self.assertEqual(self.span(), (20, 30))

    def test_any_two_snapshots_can_be_compared(self) -> None:
        self.open("exact")
        self.go(tab="marks")
        self.each("[aria-label='From snapshot']", "it.focus()")
        self.press("ArrowDown", "Tab", "ArrowUp")
        before, after = (
            {leaf_of(stack): stack["actual"] for stack in self.report(
                "exact", "--view", "live", "--snapshot", number)["stacks"]} for number in "25")
        self.assertEqual(
            {row["name"]: (row["At #2"][0], row["At #5"][0], row["Change"][0])
             for row in self.table("Changes")},
            {name: (old, new, new - old) for name in {*before, *after}
             if (old := before.get(name, 0)) != (new := after.get(name, 0))})
        self.assertEqual(self.value("#change"), sum(after.values()) - sum(before.values()))
        self.click(".comparison button", "Select the time between")
        self.assertEqual(self.span(), (20, 50))
        self.assertEqual(len(self.each("[aria-label='To snapshot'] option")), 6)

    def test_the_options_of_the_export_hold(self) -> None:
        suppressions = self.directory / "suppressions"
        suppressions.write_text("leak:^odd$\n")
        for options, told in ((["--pid", "200", "--from", "8s", "--snapshot", "4"], "snapshot 4"),
                              (["--focus", "leaf_1", "--thread", "8"], "matches leaf_1"),
                              (["--scope", "handle"], "scope handle"),
                              (["--suppressions", str(suppressions)], "Suppressed: ")):
            self.open("exact", "--view", "alloc", "--weight", "count", *options)
            self.assertEqual(self.each("#choices [aria-pressed=true]"), ["alloc", "Blocks"])
            self.assertIn(told, self.text("#alerts, #caption"))
            self.assert_views("exact", ("live", "peak", "churn"), options)
            rest = options[:2] if "--snapshot" in options else options
            self.assert_views("exact", ("live", "peak"), rest + times((15, 35)), from_=15, to=35)

    def test_older_blocks_are_of_all_the_time_and_say_so(self) -> None:
        self.open("exact", "--older", "15s")
        self.assert_views("exact", ("live",), ["--older", "15s"], from_=10, to=20)
        self.assertIn("does not apply", self.text("#caption"))

    def test_a_page_starts_after_a_reset(self) -> None:
        self.open("troubled")
        self.assert_views("troubled", ("live", "alloc", "peak"), [])
        self.assert_totals("troubled", [], stopped=1)
        self.assertIn("prof.reset", self.text("#caveats"))

    def assert_scans(self, recording: str, options: list[str], **fields: object) -> None:
        self.assert_views(recording, SCAN_VIEWS, options, **fields)
        scan = self.report(recording, *options)["scan"] or {"parts": {}}
        shown = self.each("[data-part]", "[it.dataset.part, it.firstChild.dataset.value]")
        self.assertEqual({name: value and int(value) for name, value in shown},
                         {name: value for name, value in scan["parts"].items()
                          if name not in ("unread", "java_heap", "metaspace", "code_cache")
                          or value}, options)

    def test_scans_agree_across_depths_and_an_exec(self) -> None:
        self.open("scans")
        self.assert_scans("scans", [])
        for start, end, pid in ((0, 4, 200), (2, 12, 0), (0, 16, 100), (21, 22, 0)):
            self.assert_scans("scans", times((start, end)) + ["--pid", str(pid)] * (pid > 0),
                              from_=start, to=end, pid=pid)
        self.assertIn("no scan of the selected time", self.text("#memory"))
        self.assertEqual(len(self.each(".lane.rss .scanned path")), 10)
        self.assertNotIn("Nothing lost", self.text("#badges"))
        self.assertEqual(self.each("#diagnosis.good"), [])

    def test_the_parts_of_every_scan_stand_at_the_time_of_its_census(self) -> None:
        self.open("growth")
        outline = self.each(".scanned path.mappings", "it.getAttribute('d')")[0].strip("MZ")
        points = [[float(number) for number in point.split()] for point in outline.split("L")]
        top = self.report("growth")["memory"]["rss"] / 2**20
        for second, (upper, lower) in enumerate(zip(points[:20], reversed(points)), 1):
            self.assertEqual(upper[0], 1000 * (second - 0.5) / 20)
            self.assertAlmostEqual(lower[1] - upper[1], 100 * (1 + 100 * second) / top, delta=0.11)
        self.open("scans-long")
        self.assertGreater(self.each(".scanned path", "it.getAttribute('d')")[0].count("L"), 1400)

    def test_the_last_scans_stay_when_others_are_left_out(self) -> None:
        for recording in ("scans-trimmed", "scans-long"):
            self.open(recording)
            self.assert_scans(recording, [])
        self.go(from_=100, to=900)
        self.assertIn("did not fit", self.text("#memory"))

    def test_a_page_of_one_scan_gives_the_answers_of_its_report(self) -> None:
        suppressions = self.directory / "scan-suppressions"
        suppressions.write_text("leak:^64 B$\n")
        choices: list[list[str]] = [[], ["--suppressions", str(suppressions)]]
        for options in choices:
            self.open("scan", *options)
            self.assert_scans("scan", options)
            report = (self.memtrace("report", "scan", *options) or "").replace("`", "")
            self.assertEqual([answer.replace("`", "") in report for answer in self.each(".answer")],
                             [True, True])
        self.go(view="lost", tab="stacks")
        self.assertEqual(self.each("tbody .tag").count("likely, not certain"), 1)
        self.assertEqual(self.each("#diagnosis, #suspects, #timeline", "it.hidden"), [True] * 3)
        self.assertFalse(self.browser.evaluate("'pwned' in window || document.images.length > 0"))
