"""WMT's data as WMT, the Hub and sacreBLEU lay it out, with Europarl's 20,000 pairs to train on.

python tests/stand_in.py DATA FOLDER
SACREBLEU=FOLDER/sacrebleu denoisemt train wmt14-diffusion data.root=FOLDER
"""

import io
import sys
import tarfile
from itertools import permutations
from pathlib import Path

import pyarrow
import pyarrow.parquet
import yaml

from denoisemt.data.lines import read_lines

NAMED_SETS = [
    ("wmt19", "wmt/newstest2019.de-fr", ("de", "fr")),
    *(("wmt13", "wmt/newstest2013", (each, "en")) for each in ("de", "fr")),
    *(("wmt14/full", f"wmt/newstest2014.{each}-en", (each, "en")) for each in ("de", "fr")),
]


def write_data_set(folder, configs):
    """Write Parquet files and a card. `configs` maps a config to its splits, each with rows."""
    card = []
    for config, splits in configs.items():
        (folder / config).mkdir(parents=True)
        for split, rows in splits.items():
            half = len(rows) // 2
            shards = [rows[:half], rows[half:]] if split == "train" else [rows]
            for number, shard in enumerate(shards):
                name = f"{split}-{number:05}-of-{len(shards):05}.parquet"
                table = pyarrow.table({"translation": shard})
                pyarrow.parquet.write_table(table, folder / config / name)
        files = [{"split": split, "path": f"{config}/{split}-*"} for split in splits]
        card.append({"config_name": config, "data_files": files})
    (folder / "README.md").write_text(f"---\n{yaml.safe_dump({'configs': card})}---\n")


def write_stand_in(data, folder, most=None):
    def lines(stem, language):
        return list(read_lines(data / f"{stem}.{language}.gz"))[:most]

    def rows(stem, language):
        pairs = zip(lines(stem, language), lines(stem, "en"), strict=True)
        return [{language: other, "en": english} for other, english in pairs]

    configs = {
        f"{language}-en": {
            "train": rows(f"europarl/europarl-20k.{language}-en", language),
            "validation": rows("wmt/newstest2013", language),
            "test": rows(f"wmt/newstest2014.{language}-en", language),
        }
        for language in ("de", "fr")
    }
    write_data_set(folder / "wmt/wmt14", configs)

    with tarfile.open(folder / "training-parallel-nc-v9.tgz", "w:gz", compresslevel=1) as archive:
        for pair, language in ((f"{x}-en", each) for x in ("de", "fr") for each in (x, "en")):
            text = "".join(f"{line}\n" for line in lines(f"europarl/europarl-20k.{pair}", language))
            member = tarfile.TarInfo(f"training/news-commentary-v9.{pair}.{language}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))

    from sacrebleu import DATASETS

    for name, stem, pair in NAMED_SETS:
        (folder / "sacrebleu" / name).mkdir(parents=True, exist_ok=True)
        for source, target in permutations(pair):
            for field in DATASETS[name].fieldnames(f"{source}-{target}"):
                text = lines(stem, target if field == "ref" else source)
                file = f"{name}/{name.replace('/', '_')}.{source}-{target}.{field}"
                wanted = field in ("src", "ref")  # the others say where each line is from
                content = "".join(f"{line * wanted}\n" for line in text)
                (folder / "sacrebleu" / file).write_text(content, encoding="utf-8")


if __name__ == "__main__":
    write_stand_in(*map(Path, sys.argv[1:]))
