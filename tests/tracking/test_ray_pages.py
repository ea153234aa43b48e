"""What the printed links show in a browser. The screenshots stay in pytest's temporary folder."""

import shutil
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import commands
import denoisemt
from browser import needs_chromium, on_screen, opened, scatter_plot, serving, table_row
from denoisemt import InputError
from denoisemt.tracking.store import open_client

SCORES = ("test/bleu", "test/ter", "test/chrf")


@pytest.fixture(scope="module")
def ui(logged, tmp_path_factory):
    """`denoisemt ui` on a copy of the root, which nothing else has opened."""
    root = shutil.copytree(logged.root, tmp_path_factory.mktemp("ui") / "copy")
    port = commands.free_port()
    with serving(root, port, env={"MLFLOW_SERVER_ALLOWED_HOSTS": f"127.0.0.1:{port}"}) as link:
        uri = f"http://127.0.0.1:{port}"
        runs = {run.info.run_name: run for run in open_client(uri).search_runs(["1"])}
        yield SimpleNamespace(root=root, port=port, uri=uri, link=link, runs=runs)


def test_ui_serves_the_artifacts_of_the_copy(ui):
    assert all(run.info.artifact_uri.startswith(ui.root.as_uri()) for run in ui.runs.values())


def test_ui_prints_the_same_link_for_a_server(ui, capsys):
    denoisemt.ui(uri=ui.uri)
    assert capsys.readouterr().out.strip() == ui.link


@needs_chromium
def test_the_first_screen_shows_each_trained_run_with_its_scores(ui, tmp_path):
    with opened(ui.link, tmp_path / "runs.png") as page:
        columns = [f"metrics.`{name}`" for name in SCORES]
        rows = dict(table_row(page, index, *columns) for index in range(4))
        on_screen(page.get_by_text("4 matching runs"))  # not the sweep's parent, nor `prepare`
        expect(page.get_by_role("link", name="Prompts")).to_have_count(0)  # GenAI mode has it
    assert next(iter(rows)) == "diffusion"  # the newest
    for name, scores in rows.items():
        expected = [ui.runs[name].data.metrics[key] for key in SCORES]
        assert scores == pytest.approx(expected, abs=0.06)


@needs_chromium
def test_a_sweeps_comparison_opens_on_its_axis_against_its_score(ui, logged, tmp_path):
    link = f"{ui.uri}/#{urlsplit(logged.sweep.links['comparison']).fragment}"
    with opened(link, tmp_path / "comparison.png") as page:
        titles, points = scatter_plot(page)
    assert titles == ["train.learning_rate", "sweep/score"]
    scores = logged.sweep.report.trials.score
    assert points == pytest.approx(dict(zip(("0.001", "0.005", "0.02"), scores, strict=True)))


def test_a_server_that_refuses_our_host_name_gets_its_remedy_named(ui, logged, tmp_path):
    config = shutil.copytree(logged.run.folder, tmp_path / "diffusion") / "config.yaml"
    place = {"run.root": tmp_path, "tracking.uri": f"http://localhost:{ui.port}"}
    with pytest.raises(InputError, match=rf"localhost:{ui.port}: .*host name.*--allowed-hosts"):
        denoisemt.train(config, place)
