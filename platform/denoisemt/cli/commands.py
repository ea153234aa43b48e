"""The subcommands. Each calls the public API and prints the result.

Heavy modules are imported inside the commands, so that `--help` and `score` start quickly.
"""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option, Typer

from denoisemt import __version__, api
from denoisemt.base.errors import InputError
from denoisemt.base.storage.locations import Location, is_submitted
from denoisemt.cli.next_steps import fetched, say, say_how_to_serve

Job = Annotated[str, Argument(metavar="JOB", help="A YAML file, or a bundled job such as demo.")]
Run = Annotated[str, Argument(metavar="RUN", help="A run, model, checkpoint or sweep, or its URI.")]
Overrides = Annotated[
    list[str] | None,
    Argument(metavar="[KEY=VALUE]...", help="Settings to override.", show_default=False),
]
Split = Annotated[str, Option("--set", help="test or valid.")]
Format = Annotated[
    Literal["markdown", "csv", "latex"], Option("--format", help="The format to print.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Language = Annotated[str, Option(help="The text's language: zh, ja and ko have tokenizers.")]
Tokenize = Annotated[
    str | None, Option(metavar="NAME", help="sacreBLEU's tokenizer; none for tokenized text.")
]
Source = Annotated[str, Option("--from", help="The source language.")]
Target = Annotated[str, Option("--to", help="The target language.")]
BatchSize = Annotated[int, Option(help="Sentences that go through the model together.")]
Via = Annotated[str | None, Option(help="A pivot language to translate through.")]
Device = Annotated[str, Option(help="cpu, cuda, cuda:1... auto takes a GPU if there is one.")]
Plugins = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE", help="A Python file that the model needs."),
]
TABLES = (
    "scores, samples, vocab-size, diffusion-steps, unsupervised or lambda-ablation; repeatable."
)

app = Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"denoisemt {__version__}")
        raise Exit


@app.callback()
def options(
    version: Annotated[
        bool, Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Train and compare translators that learn by denoising."""


@app.command()
def train(job: Job, overrides: Overrides = None) -> None:
    """Train on Ray Train, then score the test sets. Run it again to resume."""
    with _resumable():
        run = api.train(job, overrides or ())

    from denoisemt.evaluation.tables import samples_text, scores_markdown
    from denoisemt.training.history import History
    from denoisemt.training.iterations import iterations_frame, iterations_markdown

    if len(iterations := iterations_frame(History(run.folder).read_new())):
        print(iterations_markdown(iterations), end="\n\n", flush=True)
    if run.scores:
        print(scores_markdown(run.scores), samples_text(run.samples), sep="\n\n", flush=True)
    source, target = run.directions[0]
    print(file=sys.stderr)
    folder = run.folder / "model" if is_submitted() else run.folder
    model = fetched("Fetch the model", folder, f"{run.folder.name}-model")
    say("Translate", f"denoisemt translate {model} --from {source} --to {target} < text.{source}")
    say_how_to_serve(run.tracking_uri)
    if run.link:
        say("Open MLflow", run.link)


@app.command()
def prepare(job: Job, overrides: Overrides = None, as_json: Json = False) -> None:
    """Read, clean and tokenize a job's data, and count the pairs kept and dropped."""
    from denoisemt.data.counts import count_text, first_text

    counts = api.prepare(job, overrides or ())
    if as_json:
        print(json.dumps(counts, indent=2))
        return
    for count in counts:
        print(count_text(count))
        for language, tokens in count["tokens"].items():
            print(
                f"  {language}: {tokens['mean_length']:.1f} tokens a line, "
                f"{tokens['max_length']} at most, {tokens['unknown_rate']:.2%} unknown"
            )
        print(f"  {first_text(count)}")


@app.command()
def translate(
    run: Run,
    source: Source,
    target: Target,
    overrides: Overrides = None,
    input_path: Annotated[
        Path | None, Option("--input", metavar="FILE", help="Read this, not standard input.")
    ] = None,
    output_path: Annotated[
        Path | None, Option("--output", metavar="FILE", help="Write this, not standard output.")
    ] = None,
    glossary: Annotated[
        Path | None, Option(metavar="FILE", help="A table of terms and their translations.")
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print an object for each line, with its score.")
    ] = False,
    nbest: Annotated[
        int | None, Option(metavar="N", help="With --json, give up to N translations of a line.")
    ] = None,
    batch_size: BatchSize = 64,
    via: Via = None,
    show_steps: Annotated[
        bool, Option("--show-steps", help="Print each denoising step to standard error.")
    ] = False,
    device: Device = "auto",
    precision: Annotated[str, Option(help="float32, or for speed bfloat16 or int8.")] = "float32",
    plugins: Plugins = None,
) -> None:
    """Translate standard input to standard output, line for line."""
    from denoisemt.cli.streams import input_lines, output_file, with_bar
    from denoisemt.translation.glossary import read_terms

    if nbest is not None and not as_json:
        raise InputError("--nbest needs --json, as plain output has one line for each line")
    if show_steps and as_json:
        raise InputError("--show-steps cannot be combined with --json")
    translator = api.load(
        run, overrides or (), device=device, precision=precision, plugins=plugins or ()
    )
    lines, total = input_lines(input_path)

    def with_steps() -> Iterator[str]:
        terms = read_terms(glossary, source, target) if glossary else None
        for line in lines:
            drafts = translator.steps(line, source, target, via=via, glossary=terms)
            for step, draft in enumerate(drafts):
                print(f"{step:>4}  {draft}", file=sys.stderr, flush=True)
            yield line

    answers: Iterable[str]
    options: dict[str, Any] = {"via": via, "batch_size": batch_size, "glossary": glossary}
    if as_json:
        found = translator.stream_nbest(
            lines, source, target, 1 if nbest is None else nbest, **options
        )
        answers = (json.dumps(asdict(each), ensure_ascii=False) for each in found)
    elif show_steps:
        options["batch_size"] = 1
        answers = translator.stream(with_steps(), source, target, **options)
    else:
        answers = translator.stream(lines, source, target, **options)
    with output_file(output_path) as output:
        for answer in with_bar(answers, total, output):
            print(answer, file=output, flush=True)


@app.command()
def score_pairs(
    run: Run,
    sources: Annotated[Path, Argument(metavar="SOURCE", help="Lines of the source language.")],
    targets: Annotated[Path, Argument(metavar="TARGET", help="As many of the target language.")],
    source: Source,
    target: Target,
    batch_size: BatchSize = 64,
    device: Device = "auto",
    plugins: Plugins = None,
) -> None:
    """Print a number for each pair of lines. A higher one is likelier to be a translation."""
    from denoisemt.cli.streams import paired_lines, with_bar

    windows, total = paired_lines(sources, targets)
    translator = api.load(run, device=device, plugins=plugins or ())
    scores = (
        score
        for sides in windows
        for score in translator.score_pairs(*sides, source, target, batch_size=batch_size)
    )
    for score in with_bar(scores, total, sys.stdout):
        print(f"{score:.4f}")


@app.command()
def evaluate(
    run: Run,
    overrides: Overrides = None,
    split: Split = "test",
    shuffle_sources: Annotated[
        bool, Option("--shuffle-sources", help="As a control, pair references with wrong sources.")
    ] = False,
    via: Via = None,
    device: Device = "auto",
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Score a model in every direction of a held-out set."""
    from denoisemt.evaluation.tables import scores_markdown

    options: dict[str, Any] = {"via": via, "device": device, "plugins": plugins or ()}
    rows = api.evaluate(
        run, overrides or (), split=split, shuffle_sources=shuffle_sources, **options
    )
    print(json.dumps([*map(asdict, rows)], indent=2) if as_json else scores_markdown(rows))


@app.command()
def score(
    hypotheses: Annotated[Path, Argument(metavar="HYP", help="Translations, one to a line.")],
    references: Annotated[list[Path], Argument(metavar="REF...", help="Their references.")],
    language: Language = "",
    tokenize: Tokenize = None,
    uncased: Annotated[
        bool, Option("--uncased", help="Score as the diffusion paper does.")
    ] = False,
    sentences: Annotated[bool, Option("--sentences", help="Print JSON for each line.")] = False,
    as_json: Json = False,
) -> None:
    """Score translations with sacreBLEU's defaults, on the text as given."""
    options: dict[str, Any] = {"language": language, "tokenize": tokenize, "uncased": uncased}
    if sentences:
        for row in api.score_sentences(hypotheses, *references, **options):
            print(json.dumps(asdict(row)))
        return
    scores = api.score(hypotheses, *references, **options)
    line = "SacreBLEU {sacrebleu:.2f}  chrF {chrf:.2f}  TER {ter:.2f}  chrF++ {chrfpp:.2f}"
    text = "\n".join([line.format(**vars(scores)), *scores.signature.split(" ")])
    print(json.dumps(asdict(scores), indent=2) if as_json else text)


@app.command()
def sweep(
    space: Annotated[
        str, Argument(metavar="SPACE", help="A YAML file, or a bundled search space such as demo.")
    ],
    overrides: Overrides = None,
) -> None:
    """Run a search space on Ray Tune, and report on it. Run it again to resume."""
    with _resumable():
        done = api.sweep(space, overrides or ())
    print(done.report.markdown, "## In MLflow\n", sep="\n")
    for name, link in done.links.items():
        print(f"- {name.capitalize()}: {link}", flush=True)
    _say_where(done.report.folder or done.folder)
    say_how_to_serve(done.tracking_uri)


@app.command()
def report(
    folders: Annotated[
        list[str],
        Argument(metavar="SWEEP | RUN...", help="Each a folder or URI, or a name in runs/."),
    ],
    form: Format = "markdown",
    output: Annotated[str | None, Option(help="Where to write, if not in SWEEP/report.")] = None,
) -> None:
    """Print the tables of a sweep or of ordinary runs. Also write a sweep's, with plots."""
    written = api.report(*folders, output=output)
    print(getattr(written, form), end="", flush=True)
    if written.folder:
        _say_where(written.folder)


@app.command()
def reproduce(
    scale: Annotated[str, Argument(metavar="SCALE", help="demo, multi30k, wmt-small or wmt.")],
    overrides: Overrides = None,
    table: Annotated[list[str] | None, Option(metavar="NAME", help=TABLES)] = None,
    form: Format = "markdown",
    seeds: Annotated[int, Option(min=0, metavar="N", help="Train everything with N seeds.")] = 0,
) -> None:
    """Train what is missing, and print the papers' tables with our scores beside theirs."""
    with _resumable():
        done = api.reproduce(scale, overrides or (), tables=table or (), seeds=seeds)
    print(getattr(done, form), end="", flush=True)
    for name, link in done.links.items():
        print(f"In MLflow, {name}: {link}", file=sys.stderr)
    say_how_to_serve(done.tracking_uri)


@app.command()
def compare(
    first: Annotated[str, Argument(metavar="FIRST", help="A run, or a file of translations.")],
    second: Annotated[str, Argument(metavar="SECOND", help="Another of the same kind.")],
    overrides: Overrides = None,
    reference: Annotated[
        list[Path] | None, Option(help="The references of two files. It may be repeated.")
    ] = None,
    language: Language = "",
    tokenize: Tokenize = None,
    split: Split = "test",
    show: Annotated[
        int, Option(min=0, metavar="N", help="Show the N lines on which each most beats the other.")
    ] = 0,
    as_json: Json = False,
) -> None:
    """Test whether the scores of two runs or files differ, by sacreBLEU's paired bootstrap."""
    from denoisemt.evaluation.tables import comparison_text

    options: dict[str, Any] = {"language": language, "tokenize": tokenize, "show": show}
    found = api.compare(
        first, second, overrides or (), split=split, reference=reference or (), **options
    )
    rows = [*map(asdict, found)]
    content = {"differences": rows, "lines": found.lines} if show else rows
    print(json.dumps(content, indent=2) if as_json else comparison_text(found))


@app.command()
def ui(
    root: Annotated[str, Argument(metavar="[ROOT]", help="The run.root of the runs.")] = "runs",
    uri: Annotated[str | None, Option(help="A tracking URI, in place of ROOT's store.")] = None,
    port: Annotated[int, Option(min=1, max=65535, help="The port, on 127.0.0.1.")] = 5000,
) -> None:
    """Serve MLflow's UI, and print the link to the runs."""
    api.ui(root, uri=uri, port=port)


def _say_where(report: Location) -> None:
    print(file=sys.stderr)
    say("Tables and plots", fetched("Fetch the report", report, f"{report.parent.name}-report"))


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print("Stopped. The same command resumes.", file=sys.stderr)
        raise
