"""Checks the reports that files_test.cpp has written into the working directory."""

import collections
import csv
import html
import html.parser
import itertools
import json
import pathlib
import re
import unittest

NAME = '</script><!--<b>"\\N&amp;\n\ufffd\u00b5\\'


def read(name):
    return pathlib.Path(name).read_bytes().decode("utf-8")


class Page(html.parser.HTMLParser):
    def __init__(self, name):
        super().__init__()
        self.tags, self.attributes, self.data = [], {}, None
        self.feed(read(name))

    def handle_starttag(self, tag, attrs):
        self.attributes = dict(attrs)
        self.tags.append((tag, self.attributes))

    def handle_data(self, data):
        if self.attributes.pop("type", None) == "application/json":
            self.data = json.loads(data)


def tracks(name):
    """The slices of each named track, as (start in ns, length in ns, name, arguments)."""
    events = json.loads(read(name))["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    found = collections.defaultdict(list)
    for e in events:
        if e["ph"] == "X":
            times = round(e["ts"] * 1000), round(e["dur"] * 1000)
            found[names[e["tid"]]].append((*times, e["name"], e["args"]))
    return found


def graph(name):
    """The lines of each node's label, each node's colour, and the edges."""
    text = read(name)
    nodes = re.findall(r'^  (n\d+) \[label="((?:[^"\\]|\\.)*)", (.*)\];$', text, re.MULTILINE)
    labels = {
        node: html.unescape(re.sub(r"\\(.)", lambda m: {"n": "\n"}.get(m[1], m[1]), label))
        for node, label, _ in nodes
    }
    colours = {node: rest.split("fillcolor=")[1] for node, _, rest in nodes}
    return labels, colours, re.findall(r"^  (n\d+) -> (n\d+);$", text, re.MULTILINE)


class Reports(unittest.TestCase):
    def test_results(self):
        results = json.loads(read("small.json"))
        # Each exchange takes 2 cycles a hop and a cycle for each 32 bytes, and each sync 20.
        self.assertEqual([step["cycles"] for step in results["steps"]], [124, 53, 21])
        self.assertEqual(results["cycles"], 198)
        self.assertAlmostEqual(results["seconds"] * 5e8, 198)
        self.assertEqual(results["lower_bound_cycles"], 130)
        self.assertEqual(results["lower_bound"]["binding"], "critical path")
        self.assertEqual((results["dram_read_bytes"], results["dram_write_bytes"]), (64, 4))
        self.assertEqual([core["busy_cycles"] for core in results["cores"]], [130, 70])
        self.assertEqual(results["peak_sram_bytes"], 96)
        self.assertEqual(results["steps"][1]["name"], NAME)
        self.assertEqual(results["chip"]["name"], NAME)

    def test_trace(self):
        found = tracks("small.trace")
        self.assertEqual([s[:3] for s in found["core 0"]], [(8, 200, "left"), (254, 60, NAME)])
        self.assertEqual([s[:3] for s in found["core 1"]], [(8, 140, "right")])

    def test_tile_graph(self):
        labels, colours, edges = graph("small.dot")
        x = NAME.replace("\n", " ")
        left, right, last = "left\ncore 0", "right\ncore 1", x + "\ncore 0"
        self.assertEqual(
            {(labels[a], labels[b]) for a, b in edges},
            {(x, left), (x, right), (left, last), (right, last), (last, "y")},
        )
        colour = {labels[node]: colours[node] for node in labels}
        self.assertEqual(colour[left], colour[last])
        self.assertNotEqual(colour[left], colour[right])

    def test_page_stands_alone_and_names_add_no_markup(self):
        page = Page("small.html")
        self.assertEqual(page.tags, Page("empty.html").tags)
        self.assertEqual(page.data["title"], NAME)
        self.assertIn(NAME, [layer["name"] for layer in page.data["layers"]])
        self.assertFalse([tag for tag, given in page.tags if {"src", "href"} & given.keys()])
        self.assertNotIn("innerHTML", read("small.html"))

    def test_tables_keep_names_as_text(self):
        def rows(name):
            with pathlib.Path(name).open(newline="", encoding="utf-8") as file:
                return list(csv.DictReader(file))

        layers = [(row["name"], row["cycles"]) for row in rows("small.csv")]
        self.assertEqual(layers, [("left", "124"), (NAME, "53"), ("store", "21")])
        points = rows("sweep.csv")
        self.assertEqual({point["name"] for point in points}, {"'=" + NAME})
        self.assertEqual((points[0]["cycles"], points[0]["failure"]), ("", NAME))
        self.assertEqual([point["is_on_front"] for point in points], ["false", "true", "false"])

        page = Page("sweep.html")
        self.assertEqual(page.tags, Page("no_sweep.html").tags)
        self.assertEqual((page.data["title"], page.data["points"][0]["failure"]), (NAME, NAME))
        self.assertNotIn("innerHTML", read("sweep.html"))

    def test_all_agree_on_each_core(self):
        for stem in ("small", "large", "empty"):
            results = json.loads(read(stem + ".json"))
            busy = [core["busy_cycles"] for core in results["cores"]]

            found = tracks(stem + ".trace")
            for track in found.values():
                self.assertTrue(all(a[0] + a[1] <= b[0] for a, b in itertools.pairwise(track)))
            traced = [
                sum(s[3].get("busy_cycles", s[3]["cycles"]) for s in found[f"core {core}"])
                for core in range(len(busy))
            ]
            self.assertEqual(traced, busy)

            data, drawn, cycles = Page(stem + ".html").data, [0] * len(busy), 0
            for step, repeats in zip(data["steps"], data["repeats"], strict=True):
                load = [work for work, cores in data["loads"][step[1]] for _ in range(cores)]
                drawn = [before + repeats * work for before, work in zip(drawn, load, strict=True)]
                cycles += repeats * step[2]
            self.assertEqual((drawn, cycles), (busy, results["cycles"]))

    def test_large_programs_give_small_files(self):
        self.assertIn("busy_cycles", tracks("large.trace")["core 0"][0][3])
        self.assertLess(len(read("large.trace")), 1 << 20)
        self.assertLess(len(read("large.html")), 1 << 20)
        labels, _, edges = graph("large.dot")
        self.assertTrue(100 < len(labels) < 1010 and len(edges) <= 5000)


if __name__ == "__main__":
    unittest.main()
