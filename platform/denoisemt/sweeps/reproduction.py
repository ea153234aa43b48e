"""Train what the papers' tables need, unless it is there already, and make the tables."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas

from denoisemt.base.credentials import without_credentials
from denoisemt.base.errors import InputError
from denoisemt.base.run_folder import SWEEP_FILE, RunFolder
from denoisemt.base.settings.document import Overrides
from denoisemt.base.storage.locations import Location
from denoisemt.evaluation import formats
from denoisemt.evaluation.scoring import current_results
from denoisemt.runs.job import load_job
from denoisemt.runs.record import RunRecord
from denoisemt.runs.training import train_job
from denoisemt.sweeps.paper_tables import LAYOUTS, paper_table, samples_table
from denoisemt.sweeps.published import find_published
from denoisemt.sweeps.running import run_sweep
from denoisemt.sweeps.scores import Scored, finished_trials, method_of
from denoisemt.sweeps.space import Space
from denoisemt.sweeps.status import is_trained, update_statuses
from denoisemt.sweeps.trial_store import TrialStore
from denoisemt.tracking.log_queue import LogQueue
from denoisemt.tracking.published import link_to, log_published

log = logging.getLogger(__name__)


class Scale(NamedTuple):
    supervised: Sequence[str]  # the diffusion job, then its baseline
    unsupervised: Sequence[str]
    ablated: Sequence[str]
    overrides: Mapping[str, Sequence[str]] = {}  # by the name of a job or a search space
    spaces: Mapping[str, str] = {}  # for the tables whose search space has another name


_SHORT = ["sweep.seeds=[1]", "cluster.workers=1", "train.steps=200"]
_SIZES = ["sweep.axes.tokenizer.vocab_size=[512, 1024]", "sweep.baseline=vocab_size=1024"]
_STEPS = ["sweep.axes.method.timesteps=[20, 80]", "sweep.decoding_lines=4", "method.noise=mask"]
_DEMO = {
    "vocab-size": [*_SHORT, *_SIZES],
    "diffusion-steps": [*_SHORT, *_STEPS],
    "lambda-ablation": [*_SHORT, "method.discriminator_width=32"],
}
_OURS = "multi30k-unsupervised", "multi30k-unsupervised-de"
_PAPER = "multi30k-unsupervised-paper", "multi30k-unsupervised-paper-de"
_SMALL = "wmt-small-diffusion", "wmt-small-autoregressive"
_WMT = ("wmt14-unsupervised-paper",)
_ITERATIONS = dict.fromkeys(_PAPER, ("train.steps=4500",))  # three, as in the paper
SCALES = {
    "demo": Scale(["demo"], ["demo-unsupervised"], ["demo-unsupervised"], _DEMO),
    "multi30k": Scale(["multi30k-diffusion-paper"], _OURS + _PAPER, _PAPER, _ITERATIONS),
    "wmt-small": Scale(_SMALL, _OURS, _OURS[:1], spaces={"lambda-ablation": "lambda-transformer"}),
    "wmt": Scale(["wmt14-diffusion-paper"], _WMT, _WMT),
}
TABLES = ("scores", "samples", "vocab-size", "diffusion-steps", "unsupervised", "lambda-ablation")


@dataclass(frozen=True)
class Reproduction:
    root: Location
    scores: pandas.DataFrame  # the cells of all tables
    markdown: str
    latex: str
    csv: str
    tracking_uri: str
    links: dict[str, str]  # into MLflow's UI, by table


def reproduce(size: str, names: Sequence[str], overrides: Overrides, seeds: int) -> Reproduction:
    for noun, given, known in (("scale", [size], SCALES), ("table", names, TABLES)):
        for name in set(given) - set(known):
            raise InputError(f"the {noun} must be one of {', '.join(known)}, not {name!r}")
    if isinstance(overrides, Mapping):
        overrides = [f"{key}={json.dumps(value, default=str)}" for key, value in overrides.items()]
    if any(each.startswith(("run.name=", "job=", "sweep.")) for each in overrides):
        raise InputError("run.name, job and sweep.* differ from table to table; leave them out")
    scale, tables, frames, links = SCALES[size], {}, [], {}
    for name in dict.fromkeys(names or TABLES):
        jobs = {"scores": scale.supervised, "unsupervised": scale.unsupervised}
        jobs |= {"lambda-ablation": scale.ablated}
        runs, remark = {}, ""
        for job in jobs.get(name, scale.supervised[:1]):
            if name in ("scores", "samples", "unsupervised"):
                runs[job] = _runs(job, [*scale.overrides.get(job, ()), *overrides], seeds)
            else:
                own = [f"job={job}", *scale.overrides.get(name, ()), *overrides]
                folder, store = _sweep(scale.spaces.get(name, name), own, seeds)
                runs[folder.name], remark = finished_trials(folder, store), store.note
        base = load_job(job, overrides)
        if paper := name in LAYOUTS and find_published(name):
            tables[name], frame = paper_table(LAYOUTS[name], paper, runs, remark)
            folders = [run.folder for own in runs.values() for run in own]
            ids = [each for x in folders for each in RunRecord.read(x).mlflow_runs.values()]
            compared = frame[frame.by == "Paper"]
            metrics = [*dict.fromkeys("test/" + compared.direction + "/" + compared.metric)]
            with LogQueue(base.store.uri) as log_queue:
                papers = log_published(log_queue, base.store, paper.source, paper.scores)
                links[name] = link_to(papers, ids, metrics)
        else:
            tables[name], frame = samples_table(job, runs[job][0].folder)
        frames.append(frame.assign(table=name))
    scores = (
        pandas.concat(frames, ignore_index=True).set_index("table").reset_index().convert_dtypes()
    )
    markdown = "\n\n".join(table.markdown(bold=True) for table in tables.values()) + "\n"
    texts = markdown, formats.latex(tables), formats.csv(scores)
    found = {name: link for name, link in links.items() if link}
    return Reproduction(base.root, scores, *texts, without_credentials(base.store.uri), found)


def _runs(job: str, overrides: list[str], seeds: int) -> list[Scored]:
    """Return the job's run, and those with the next seeds. Only unfinished ones are trained."""
    first, runs = load_job(job, overrides), list[Scored]()
    for seed in range(first.run.seed, first.run.seed + max(1, seeds)):
        name = f"{job}-seed{seed}" if runs else job
        folder = RunFolder(first.root / name)
        if current_results(folder.evaluation()) and is_trained(folder):
            log.info("%s is finished, and is reported as it stands", folder.path)
        else:
            train_job(job, [*overrides, f"run.name={name}", f"run.seed={seed}"])
        # The unsupervised jobs of one recipe, one for each pair of languages, share a row.
        label = job.removesuffix("-de") if first.data.is_unsupervised else method_of(folder.path)
        runs.append(Scored(label, folder.path, seed))
    return runs


def _sweep(name: str, overrides: list[str], seeds: int) -> tuple[Location, TrialStore]:
    """Return a sweep's folder and its trials. It is run only if it is unfinished."""
    space = Space(name, overrides + [f"sweep.seeds={[*range(1, seeds + 1)]}"] * bool(seeds))
    folder = space.base.folder
    store = TrialStore.read(folder) if (folder / SWEEP_FILE).exists() else TrialStore()
    if store.trials:
        update_statuses(folder, store)
    finished = {trial.status for trial in store.trials} == {"finished"}
    if finished and len({trial.seed for trial in store.trials}) >= seeds:
        log.info("%s is finished, and is reported as it stands", folder)
    else:
        store = TrialStore.read(run_sweep(space).folder)
    return folder, store
