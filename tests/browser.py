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
def opened(link, screenshot):
    """Yield the page as a new visitor sees it, and save a screenshot at the end."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 700})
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


def scatter_plot(page):
    """Return the first chart's axis titles and its points."""
    plot = on_screen(page.locator(".js-plotly-plot").first)
    on_screen(plot.locator(".point").first)
    titles = [plot.locator(f".{axis}title").text_content() for axis in "xy"]
    points = plot.evaluate("({data: [{x, y}]}) => x.map((value, row) => [value, y[row]])")
    return titles, dict(points)
