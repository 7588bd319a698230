"""Time and peak memory of the retrieval steps, on ConceptNet and on ten times as much."""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.workload import data_file, triples
from ckbc.files import write_json
from ckbc.formats.writing import write_table
from ckbc.kb.triples import Triple, to_table, write_parquet
from ckbc.retrieval.cases import case_base_of, with_vectors

FIXED_SEARCHES = 10_000


def step(name: str, settings: dict, **paths: Path) -> dict[str, float]:
    job = {
        "input": {key: [str(path)] for key, path in paths.items()},
        "output": {},
        "untracked": {},
    }
    arguments = ["--settings", json.dumps(settings), "--job", json.dumps(job)]
    command = [sys.executable, "-m", "ckbc.steps", name, *arguments]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        sys.exit(f"{name} failed")
    return {
        "seconds": round(time.perf_counter() - start, 1),
        "mb": round(usage.ru_maxrss * 1.024e-3),
    }


def write_inputs(folder: Path, copies: int, dimension: int, searches: int | None) -> None:
    """The training set `copies` times over, under new subjects, with random vectors.

    An exact search takes as long on random vectors as on real ones.
    """
    real = triples("train")
    kb = [Triple(f"{s} {copy}", r, o) for copy in range(copies) for s, r, o in real]
    write_table(to_table(kb), folder / "kb.tsv")
    write_json(folder / "manifest.json", {"files": {"train": {"sha256": ""}}})
    generator = np.random.default_rng(0)

    def embedded(table: pa.Table) -> pa.Table:
        return with_vectors(table, generator.random((len(table), dimension), np.float32))

    write_parquet(embedded(case_base_of(kb)), folder / "base")
    asked = kb[: len(real) : max(1, len(real) // searches)] if searches else kb
    write_parquet(embedded(to_table(asked).drop_columns("object")), folder / "queries")


def measure(copies: int, dimension: int, searches: int | None) -> dict[str, dict[str, float]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Apart, because a child's peak memory starts from its parent's.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(write_inputs, (folder, copies, dimension, searches))
        base, index = folder / "base", folder / "index"
        preparation = {
            "paths": {"train": str(folder / "kb.tsv")},
            "options": {},
            "strip_stops": True,
            "held_out": {"dev": 0.01, "test": 0.01, "seed": 0},
        }
        splits = {key: folder / key for key in ("train", "dev", "test", "summary")}
        files = {
            "base": base,
            "faiss": index,
            "queries": folder / "queries",
            "cases": folder / "cases",
        }
        return {
            "prepare": step(
                "prepare_splits", preparation, manifest=folder / "manifest.json", **splits
            ),
            "index": step("index_cases", {}, vectors=base, faiss=index),
            "search": step("retrieve_cases", {"count": 3, "scope": "relation"}, **files),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/scale.json"))
    out = parser.parse_args().out
    results = {
        "every training triple as a query, 768 dimensions": measure(1, 768, None),
        "once, 384 dimensions": measure(1, 384, FIXED_SEARCHES),
        "ten times, 384 dimensions": measure(10, 384, FIXED_SEARCHES),
    }
    write_json(out, {"format_version": 1, "data": data_file("train").name, **results})
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
