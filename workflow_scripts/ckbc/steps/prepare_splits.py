"""Read a dataset's raw files and write its train, dev and test triples as Parquet."""

from pathlib import Path

from ckbc.config.read_options import ReadOptions
from ckbc.config.schema import HeldOut, Split
from ckbc.files import read_json, write_json
from ckbc.formats.datasets import read_split
from ckbc.kb.splits import split_by_subject
from ckbc.kb.triples import Triple, to_table, write_parquet


def main(
    manifest: Path,
    train: Path,
    dev: Path,
    test: Path,
    summary: Path,
    paths: dict[Split, Path],
    options: ReadOptions,
    strip_stops: bool,
    held_out: HeldOut | None,
) -> None:
    checksums = read_json(manifest)["files"]
    splits: dict[str, list[Triple]] = {}
    files = {}
    for split, path in paths.items():
        if split == "dev2":
            continue
        splits[split], left_out = read_split(path, options, strip_stops)
        tuples = len(splits[split]) + sum(left_out.values())
        checksum = checksums[split]["sha256"]
        files[split] = {
            "name": path.name,
            "sha256": checksum,
            "tuples": tuples,
            "left_out": left_out,
        }
    if held_out:
        splits = split_by_subject(splits["train"], held_out.dev, held_out.test, held_out.seed)
    for name, path in (("train", train), ("dev", dev), ("test", test)):
        write_parquet(to_table(splits[name]), path)
    content = {
        "format_version": 1,
        "files": files,
        "splits": {name: len(triples) for name, triples in splits.items()},
        "relations": sorted({triple.relation for split in splits.values() for triple in split}),
    }
    write_json(summary, content)
