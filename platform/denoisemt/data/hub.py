"""Published data by name: a split of a Hugging Face data set, and sacreBLEU's test sets."""

import difflib
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from denoisemt.base.credentials import one_line, without_credentials
from denoisemt.base.errors import InputError
from denoisemt.base.storage.files import DISK_FULL, naming_full_disk, write_json
from denoisemt.base.storage.locations import is_web, locate
from denoisemt.data.languages import base_language
from denoisemt.data.readers import Labels
from denoisemt.data.settings import SourceSettings, Split
from denoisemt.data.sources import Source, cache_key, fetch

log = logging.getLogger(__name__)


def locate_split(settings: SourceSettings, role: Split, root: str, cache: Path) -> list[Source]:
    """Return the split's files, from a folder of the data set's name in `root` or from the Hub."""
    split = settings.split or {"valid": "validation"}.get(role, role)
    copy = _copy(settings, root, cache)
    if copy.is_dir():
        with _explained(str(copy)):
            return [Source(file, Path(file)) for file in _files(str(copy), settings, split)]

    index = cache / "downloads" / cache_key(settings.hub, settings.config, settings.revision, split)
    paths = json.loads(index.read_bytes()) if index.exists() else {}
    if not paths or not all(Path(path).exists() for path in paths.values()):
        import datasets

        log.info("Fetching the %s split of %s from the Hub", split, settings.hub)
        with _explained(f"{settings.hub} is not in {without_credentials(root)}, and from the Hub"):
            urls = _files(str(settings.hub), settings, split)
            paths = dict(zip(urls, datasets.DownloadManager().download(urls), strict=True))
        write_json(index, paths)
    return [Source(url, Path(path)) for url, path in paths.items()]


def locate_named_set(name: str, languages: Labels) -> Iterator[tuple[Labels, Labels]]:
    """Yield the languages and files of each direction that a set has. In most years they differ."""
    from sacrebleu import DATASETS
    from sacrebleu.utils import SACREBLEU_DIR

    if name not in DATASETS:
        near = difflib.get_close_matches(name.lower(), DATASETS, 1, 0.8)
        hint = f"the nearest is {near[0]}" if near else "`sacrebleu --list` shows its sets"
        raise InputError(f"sacreBLEU has no set {name}; {hint}")
    dataset, folder = DATASETS[name], Path(SACREBLEU_DIR, name)
    ways = {"-".join(map(base_language, way)): way for way in (languages, languages[::-1])}
    if ways.keys().isdisjoint(dataset.langpairs):
        pairs = ", ".join(dataset.langpairs)
        raise InputError(f"sacreBLEU's {name} has no {'-'.join(languages)}; it has {pairs}")
    for pair in (pair for pair in ways if pair in dataset.langpairs):
        before = set(folder.rglob("*"))
        try:
            with naming_full_disk(folder):
                source, references = (
                    dataset.get_source_file(pair),
                    dataset.get_reference_files(pair),
                )
        except (OSError, SystemExit) as error:  # sacreBLEU exits on a bad checksum
            # It would take a half-written file for a whole one next time.
            for partial in filter(Path.is_file, set(folder.rglob("*")) - before):
                partial.unlink()
            advice = "SACREBLEU may also be set to a folder that holds it"
            raise InputError(f"sacreBLEU's {name} cannot be fetched ({error}); {advice}") from error
        yield ways[pair][:1] + ways[pair][1:] * len(references), (source, *references)


def _copy(settings: SourceSettings, root: str, cache: Path) -> Path:
    """Return where a local copy would be. One in remote storage is downloaded for `datasets`."""
    name = Path(str(settings.hub)).expanduser()
    if name.is_absolute() or is_web(root) or isinstance(place := locate(root), Path):
        return Path(root, name)
    remote = place / name.as_posix()
    copy = cache / "downloads" / cache_key(str(remote))
    alone = settings.config and (remote / settings.config).is_dir()
    files = remote.glob(f"{settings.config}/**/*" if alone else "**/*") + remote.glob("README.md")
    inside = (each for each in files if each.path.startswith(f"{remote.path}/"))
    for each in (each for each in inside if each.is_file()):
        fetch(each, copy / each.path.removeprefix(f"{remote.path}/"))
    return copy


def _files(place: str, settings: SourceSettings, split: str) -> list[str]:
    import datasets

    config = settings.config
    saved = Path(place, config or "", split)  # as `DatasetDict.save_to_disk` lays it out
    if (saved / "state.json").exists():
        return sorted(map(str, saved.glob("data-*.arrow")))
    # Without its README.md, a copy does not say which folder holds which config.
    bare = config and Path(place, config).is_dir() and not Path(place, "README.md").exists()
    choice = {"data_dir": config} if bare else {"name": config}
    builder = datasets.load_dataset_builder(place, revision=settings.revision, **choice)
    splits = builder.config.data_files or {}
    if split not in splits:
        raise ValueError(f"there is no split {split}; there are {', '.join(map(str, splits))}")
    return list(splits[split])


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # `datasets`, the Hub's client and its HTTP library share no base
        if getattr(error, "errno", None) in DISK_FULL:
            from huggingface_hub.constants import HF_HOME

            with naming_full_disk(HF_HOME):
                raise
        if "Dataset scripts are no longer supported" in str(error):
            raise InputError(
                f"{name}: this data set needs a script, and none is ever run; give revision: "
                "refs/convert/parquet if the Hub has converted it, or name its files"
            ) from error
        raise InputError(f"{name}: {one_line(error)}") from error
