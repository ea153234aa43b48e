"""The files, pipes and JSON of `translate`, and `score-pairs`."""

import gzip
import json
import os
import pty
import select
from contextlib import suppress
from dataclasses import asdict

import pytest

import denoisemt
from commands import denoisemt as command
from commands import start

DE_EN = "--from=de", "--to=en"


@pytest.fixture
def run(trained):
    return trained["autoregressive"]


def test_a_file_is_translated_to_json_with_a_glossary_and_a_bar(run, german, tmp_path):
    lines = ["Der Hund sieht 47 Katzen.", "", *german[:3]]
    (tmp_path / "text.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    (tmp_path / "terms.tsv").write_text("Hund\tterrier\n")
    files = "--input=text.gz", "--output=out.jsonl", "--glossary=terms.tsv"
    screen, terminal = pty.openpty()
    process = start(
        "translate",
        run,
        *DE_EN,
        *files,
        "--json",
        "--nbest=3",
        cwd=tmp_path,
        stderr=terminal,
        env={"TERM": "xterm"},
    )
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # Linux reports the end of a terminal as an error.
        while part := os.read(screen, 4096):
            shown += part
    assert (process.communicate()[0], process.returncode) == (b"", 0), shown
    assert b"5/5" in shown
    expected = denoisemt.load(run).nbest(lines, "de", "en", 3, glossary={"Hund": "terrier"})
    found = [*map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())]
    assert [each["text"] for each in found] == [each.text for each in expected]
    assert (
        found[1]
        == asdict(expected[1])
        == {"text": "", "score": 0, "alternatives": [], "truncated": False}
    )
    assert [[*each] for each in found[0]["alternatives"]] == [["text", "score"]] * 2


def test_an_open_pipe_is_answered_and_a_bad_line_ends_it(run, german):
    process = start("translate", run, *DE_EN, bufsize=0)
    for line, answer in zip(
        german, denoisemt.load(run).translate(german[:2], "de", "en"), strict=False
    ):
        process.stdin.write(f"{line}\n".encode())
        assert select.select([process.stdout], [], [], 300)[0]
        assert process.stdout.readline().decode() == f"{answer}\n"
    process.stdin.write(b"\xff\n")
    assert process.wait(300) == 2
    assert b"standard input, line 3: byte 0xff" in process.communicate()[1]


def test_a_failure_leaves_the_output_file_as_it_was(run, tmp_path):
    (output := tmp_path / "out").write_text("earlier\n")
    command("translate", run, *DE_EN, "--output", output, stdin=b"Hund\n\xff\n", status=2)
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(output, "earlier\n")]


def test_score_pairs_prints_a_number_for_each_line(run, german, tmp_path):
    english = denoisemt.load(run).translate(german[:3], "de", "en")
    for name, lines in {"de": german[:3], "en": english, "short": english[:2]}.items():
        (tmp_path / name).write_text("\n".join(lines), encoding="utf-8")
    printed = command("score-pairs", run, "de", "en", *DE_EN, cwd=tmp_path).stdout
    expected = denoisemt.load(run).score_pairs(german[:3], english, "de", "en")
    assert [*map(float, printed.splitlines())] == pytest.approx(expected, abs=1e-3)
    refused = command("score-pairs", run, "de", "short", *DE_EN, cwd=tmp_path, status=2)
    assert "de has 3 lines, but short has 2" in refused.stderr
