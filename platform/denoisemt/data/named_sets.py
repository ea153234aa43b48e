"""sacreBLEU's named test sets, which it keeps in `~/.sacrebleu`, or in `$SACREBLEU`."""

import difflib
from pathlib import Path

from denoisemt.base.errors import InputError
from denoisemt.base.storage.files import naming_full_disk
from denoisemt.data.languages import base_language
from denoisemt.data.sides import SideFile
from denoisemt.data.sources import Source
from denoisemt.data.texts import AlignedText


def locate_named_set(name: str, languages: tuple[str, ...]) -> list[AlignedText]:
    """Return a text for each direction that the set has. In most years the two differ."""
    from sacrebleu import DATASETS
    from sacrebleu.utils import SACREBLEU_DIR

    if name not in DATASETS:
        near = difflib.get_close_matches(name.lower(), DATASETS, 1, 0.8)
        hint = f"the nearest is {near[0]}" if near else "`sacrebleu --list` shows its sets"
        raise InputError(f"sacreBLEU has no set {name}; {hint}")
    dataset, folder, texts = DATASETS[name], Path(SACREBLEU_DIR, name), []
    for source, target in (languages, languages[::-1]):
        if (pair := f"{base_language(source)}-{base_language(target)}") not in dataset.langpairs:
            continue
        before = set(folder.rglob("*"))
        try:
            with naming_full_disk(folder):
                files = [dataset.get_source_file(pair), *dataset.get_reference_files(pair)]
        except (OSError, SystemExit) as error:  # sacreBLEU exits on a bad checksum
            # It would take a half-written file for a whole one next time.
            for partial in filter(Path.is_file, set(folder.rglob("*")) - before):
                partial.unlink()
            raise InputError(
                f"sacreBLEU's {name} cannot be downloaded ({error}); "
                "SACREBLEU may also be set to a folder that holds it"
            ) from error
        sides = (source, *[target] * (len(files) - 1))
        read = [[SideFile(Source(file, Path(file)))] for file in files]
        texts.append(AlignedText(sides, read, tuple(files)))
    if not texts:
        pairs = ", ".join(dataset.langpairs)
        raise InputError(f"sacreBLEU's {name} has no {'-'.join(languages)}; it has {pairs}")
    return texts
