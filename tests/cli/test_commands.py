"""The commands that need no Ray."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from hatchling.builders.wheel import WheelBuilder

import denoisemt
from bare import pair_job
from commands import denoisemt as command

HEAVY = {"ray", "mlflow", "datasets", "pandas", "yaml"}
C_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def imported(*arguments, **options):
    log = command(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}, **options).stderr
    return set(re.findall(r"\| +(\w+)$", log, re.MULTILINE))


def test_help_version_and_score_import_no_torch(tmp_path):
    (tmp_path / "text").write_text("a\n")
    for flag in ("--help", "--version"):
        assert not imported(flag) & {*HEAVY, "torch", "sacrebleu"}
    scoring = imported("score", tmp_path / "text", tmp_path / "text")
    assert "sacrebleu" in scoring
    assert not scoring & {*HEAVY, "torch"}


def test_version_is_the_wheels_and_needs_no_install(tmp_path):
    checkout = Path(__file__).parents[2]
    shutil.copytree(checkout / "platform", tmp_path / "platform")
    source = tmp_path / "platform/denoisemt/__init__.py"
    source.write_text(source.read_text().replace(f'"{denoisemt.__version__}"', '"9.8.7"'))
    printed = command("--version", env={"PYTHONPATH": "platform"}, cwd=tmp_path).stdout
    assert printed == "denoisemt 9.8.7\n"
    assert WheelBuilder(str(checkout)).metadata.version == denoisemt.__version__


def test_translate_imports_torch_and_nothing_else_heavy(trained):
    translating = imported("translate", trained["paper"], "--from=de", "--to=en", stdin=b"Hund\n")
    assert "torch" in translating
    assert not translating & {*HEAVY, "sacrebleu"}


def test_translate_reads_a_windows_file_in_any_locale(trained, tmp_path):
    model = shutil.copytree(trained["aligned"] / "model", tmp_path / "mon modèle")
    english = ["The big dog sees two white horses.", "", "A big queen must wash a white table."]
    saved = b"\xef\xbb\xbf" + "\r\n".join(english).encode()
    arguments = "translate", model, "--from", "en", "--to", "de", "decode.steps=2"
    answers = denoisemt.load(model, ["decode.steps=2"]).translate(english, "en", "de")
    output = command(*arguments, stdin=saved, env=C_LOCALE).stdout
    assert output == "".join(f"{answer}\n" for answer in answers)


def test_prepare_prints_json_in_any_locale(tmp_path):
    job = pair_job(tmp_path / "mes données", "Füße\n\nGrüße\n".encode(), b"feet\nx\ngreetings\n")
    path = tmp_path / "mes données" / "tâche.yaml"
    path.write_text(yaml.safe_dump(job, allow_unicode=True), encoding="utf-8")
    counts = json.loads(command("prepare", path, "--json", env={"LC_ALL": "C"}).stdout)
    assert [(row["split"], row["kept"], row["dropped"]) for row in counts] == [("train", 2, 1)]


def test_evaluate_prints_the_documented_json_keys(trained):
    rows = json.loads(command("evaluate", trained["paper"], "--set", "valid", "--json").stdout)
    assert len(rows) == 4
    assert " ".join(rows[0]) == (
        "direction zero_shot bleu sacrebleu ter chrf on_target signature "
        "length_ratio repetition_rate zero_resource via chrfpp "
        "uncased_sacrebleu uncased_ter uncased_chrf"
    )


def test_show_steps_keeps_standard_output_line_for_line(trained, german):
    run, text = trained["aligned"], f"{german[0]}\n\n".encode()
    shown = command(
        "translate", run, "--from=de", "--to=fr", "--via=en", "--show-steps", stdin=text
    )
    drafts = denoisemt.load(run).steps(german[0], "de", "fr", via="en")
    assert shown.stdout == f"{drafts[-1]}\n\n"
    assert [line[6:] for line in shown.stderr.splitlines()[:10]] == drafts


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "absent"], "absent is neither a file nor a bundled job"),
        (["train", "demo", "train.stps=1"], "the nearest is train.steps"),
        (["train", "demo", "cluster.workers=9999", "train.batch_size=9999"], "needs 9999 CPUs"),
        (["train", "demo", "tracking.uri=mlruns"], "MLflow needs a database or a server"),
        (["ui"], "mlflow.db does not exist"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(arguments, message, tmp_path):
    refused = command(*arguments, status=2, cwd=tmp_path)
    assert (refused.stdout, refused.stderr.count("\n")) == ("", 1)
    assert message in refused.stderr
    assert not list(tmp_path.iterdir())
