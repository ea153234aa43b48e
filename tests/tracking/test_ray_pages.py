"""What the printed links show in a browser. The screenshots stay in pytest's temporary folder."""

import json
import re
import shutil
from types import SimpleNamespace
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import pytest
from playwright.sync_api import expect

import commands
import denoisemt
from browser import chromium, needs_chromium, on_screen, opened, plot, serving, table_row
from denoisemt import InputError
from denoisemt.tracking.store import open_client

SCORES = ("test/sacrebleu", "test/chrf", "test/ter")


@pytest.fixture(scope="module")
def ui(logged, tmp_path_factory):
    """`denoisemt ui` on a copy of the root, whose run stands in for the demo job's."""
    root = shutil.copytree(logged.root, tmp_path_factory.mktemp("ui") / "copy")
    shutil.copytree(root / "diffusion", root / "demo")
    tables = denoisemt.reproduce("demo", {"run.root": root}, tables=["scores"])
    port = commands.free_port()
    with serving(root, port, env={"MLFLOW_SERVER_ALLOWED_HOSTS": f"127.0.0.1:{port}"}) as link:
        uri = f"http://127.0.0.1:{port}"
        runs = {run.info.run_name: run for run in open_client(uri).search_runs(["1"])}
        links = {"first": link, **logged.sweep.links, **tables.links}
        yield SimpleNamespace(root=root, port=port, uri=uri, links=links, runs=runs)


@pytest.fixture(scope="module")
def visit(ui):
    with chromium() as browser:
        yield lambda name: opened(
            browser,
            f"{ui.uri}/#{urlsplit(ui.links[name]).fragment}",
            ui.root.parent / f"{name}.png",
        )


def test_ui_serves_the_artifacts_of_the_copy(ui):
    assert all(run.info.artifact_uri.startswith(ui.root.as_uri()) for run in ui.runs.values())


def test_ui_prints_the_same_link_for_a_server(ui, capsys):
    denoisemt.ui(uri=ui.uri)
    assert capsys.readouterr().out.strip() == ui.links["first"]


@pytest.mark.slow
def test_ui_serves_the_run_and_stops_cleanly(logged, tmp_path):
    root = shutil.copytree(logged.root, tmp_path / "copy")
    port, mark, run = commands.free_port(), str(tmp_path), logged.run.mlflow_run_id
    address, browser = f"http://127.0.0.1:{port}", build_opener(ProxyHandler({}))
    (table,) = root.glob(f"**/{run}/artifacts/tables/scores.md")
    assert b"| de-en " in table.read_bytes()
    with serving(root, port, env=commands.marked(mark)) as link:
        page = "#/experiments/1/runs?viewStateShareKey=denoisemt&workflowType=machine_learning"
        assert link == f"{address}/{page}"
        with browser.open(f"{address}/api/2.0/mlflow/runs/get?run_id={run}") as reply:
            assert json.load(reply)["run"]["info"]["run_name"] == "diffusion"
        with browser.open(f"{address}/get-artifact?run_id={run}&path=tables/scores.md") as reply:
            assert reply.read() == table.read_bytes()
        assert len(commands.survivors(mark)) > 1
    assert commands.survivors(mark) == []


@pytest.mark.slow
@needs_chromium
def test_the_first_screen_shows_each_trained_run_with_its_scores(ui, visit):
    with visit("first") as page:
        columns = [f"metrics.`{name}`" for name in SCORES]
        rows = dict(table_row(page, index, *columns) for index in range(4))
        on_screen(page.get_by_text("4 matching runs"))  # no parent, paper or `prepare`
        expect(page.get_by_role("link", name="Prompts")).to_have_count(0)  # GenAI mode has it
    assert next(iter(rows)) == "diffusion"  # the newest
    for name, scores in rows.items():
        assert scores == [ui.runs[name].data.metrics[key] for key in SCORES]


@needs_chromium
def test_a_sweeps_table_and_its_report_rank_the_trials_alike(ui, visit):
    with visit("table") as page:
        columns = [f"metrics.`{name}`" for name in ("sweep/score", *SCORES)]
        rows = dict(table_row(page, index, *columns) for index in range(3))
    with visit("report") as page:
        on_screen(page.get_by_role("columnheader").filter(has_text="SacreBLEU").first)
        on_screen(page.get_by_role("cell").filter(has_text="(best)"))
        ranked = re.findall(r"learning_rate=[\d.]+", page.locator("body").inner_text())[:3]
    assert [ui.runs[name].data.params["sweep.candidate"] for name in rows] == ranked
    assert ranked[0] == ui.runs["sweep"].data.tags["sweep.best"]
    assert [*rows] != sorted(rows)  # the order in which they ran


@pytest.mark.slow
@needs_chromium
def test_a_sweeps_comparison_opens_on_its_score_by_axis_and_by_step(logged, visit):
    with visit("comparison") as page:
        (titles, (points,)), (_, curves) = plot(page, 0), plot(page, 1)
    assert titles == ["train.learning_rate", "sweep/score"]
    scores = logged.sweep.report.trials.score
    assert points == dict(zip(("0.001", "0.005", "0.02"), scores.round(4), strict=True))
    assert {(*curve,) for curve in curves} == {(15, 30)}
    assert sorted({max(curve.values()) for curve in curves}) == pytest.approx(sorted(scores))


@pytest.mark.slow
@needs_chromium
def test_the_link_of_reproduce_shows_the_papers_row_and_ours(logged, visit):
    with visit("scores") as page:
        column = "metrics.`test/de-en/uncased_sacrebleu`"
        rows = dict(table_row(page, index, column) for index in range(2))
    ours = pytest.approx(logged.run.scores[0].uncased_sacrebleu, abs=0.005)
    assert rows == {"Published: diffusion": [8.13], "diffusion": [ours]}


def test_a_server_that_refuses_our_host_name_gets_its_remedy_named(ui, logged, tmp_path):
    config = shutil.copytree(logged.run.folder, tmp_path / "diffusion") / "config.yaml"
    place = {"run.root": tmp_path, "tracking.uri": f"http://localhost:{ui.port}"}
    with pytest.raises(InputError, match=rf"localhost:{ui.port}: .*host name.*--allowed-hosts"):
        denoisemt.train(config, place)
