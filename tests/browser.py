"""MLflow's UI in Chromium, at the size of a laptop's window."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

import commands

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
TIMEOUT = 120_000  # milliseconds


@contextmanager
def serving(root, port, **options):
    """Run `denoisemt ui`, and yield the link that it prints."""
    server = commands.start(
        "ui", root, "--port", port, cwd=root, stderr=subprocess.DEVNULL, **options
    )
    try:
        link = server.stdout.readline().decode().strip()
        assert link
        yield link
    finally:
        server.terminate()
        server.communicate(timeout=60)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def opened(browser, link, screenshot):
    """Yield the page as a new visitor sees it, and save a screenshot at the end."""
    with browser.new_page(viewport={"width": 1280, "height": 700}) as page:
        page.set_default_timeout(TIMEOUT)
        page.goto(link)
        try:
            yield page
        finally:
            page.screenshot(path=screenshot)


def on_screen(element):
    """Wait until all of the element can be seen without scrolling, and return it."""
    expect(element).to_be_in_viewport(ratio=0.95, timeout=TIMEOUT)
    return element


def table_row(page, index, *columns):
    """Return the run's name, and its numbers in these columns."""
    row = page.locator(f"[role=row][row-index='{index}']")
    name = on_screen(row.locator("[col-id='attributes.`Run Name`'] a")).inner_text()
    cells = [on_screen(row.locator(f"[col-id='{column}']")) for column in columns]
    return name, [float(cell.inner_text()) for cell in cells]


def plot(page, index):
    """Return a chart's axis titles, and the points of each of its traces."""
    chart = on_screen(page.locator(".js-plotly-plot").nth(index))
    on_screen(chart.locator(".point").first)
    titles = chart.locator(".xtitle, .ytitle").all_text_contents()
    points = "({data}) => data.map(({x, y}) => x.map((value, row) => [value, y[row]]))"
    return titles, [*map(dict, chart.evaluate(points))]
