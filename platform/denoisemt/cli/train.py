import sys

from denoisemt import api
from denoisemt.cli.arguments import Job, Overrides
from denoisemt.cli.hints import shown, ui_command


def train(job: Job, overrides: Overrides = None) -> None:
    """Train on Ray Train, then score the test sets. Run again, it resumes."""
    try:
        run = api.train(job, overrides or ())
    except KeyboardInterrupt:
        print("Stopped. The same command resumes from the last checkpoint.", file=sys.stderr)
        raise

    from denoisemt.evaluation.tables import samples_text, scores_markdown
    from denoisemt.training.history import History
    from denoisemt.training.iterations import iterations_frame, iterations_markdown

    if len(iterations := iterations_frame(History(run.folder).read_new())):
        print(iterations_markdown(iterations), end="\n\n", flush=True)
    if run.scores:
        print(scores_markdown(run.scores), samples_text(run.samples), sep="\n\n", flush=True)
    source, target = run.directions[0]
    translate = f"denoisemt translate {shown(run.folder)} --from {source} --to {target}"
    ui = ui_command(run.tracking_uri, run.folder.parent)
    print(f"\nTranslate:    {translate} < text.{source}\nOpen MLflow:  {ui}", file=sys.stderr)
