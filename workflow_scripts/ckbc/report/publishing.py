"""A folder of published results, laid out as `results_dir` is: redrawing it, and adding runs.

A folder holds one set-up. Any folder in it that has a config of its own is a further set-up.
"""

import logging
import os
import shutil
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from ckbc.config.overlays import default_config, merged, read_overlay
from ckbc.config.schema import Examples, Split
from ckbc.config.settings import Hardware, without_login
from ckbc.errors import CkbcError
from ckbc.evaluation.record import read_accuracy, write_record
from ckbc.experiments.paths import (
    ACCURACY_FILE,
    QUERIES_FILE,
    RECORD_FILE,
    SCORES_FILE,
    Paths,
    raw_paths,
)
from ckbc.experiments.plan import Plan
from ckbc.files import atomic, remove, sha256, write_text
from ckbc.formats.datasets import read_split
from ckbc.kb.triples import Query, objects_by_query
from ckbc.migrations import upgrade_published_config
from ckbc.report.examples import shown_queries
from ckbc.report.outputs import Drawn, draw, finished_results, missing_from_published
from ckbc.report.results import Results, cell_of

CONFIG_FILE = "config.yaml"
log = logging.getLogger(__name__)

_MACHINE_KEYS = {
    "raw_dir",
    "results_dir",
    "published_dir",
    "threads",
    "server",
    *Hardware.model_fields,
}
_CALL_KEYS = {"only", "finished_only", "score_on", "retrain"}
# The datasets' own texts are published only where a table shows them.
_DATA_COLUMNS = ("references", "cases")


class Published:
    def __init__(self, folder: Path) -> None:
        if not (folder / CONFIG_FILE).is_file():
            raise CkbcError(
                f"There are no published results in {folder}. They come with a clone, not with "
                "the installed package; name their folder with `--config published_dir=DIR`."
            )
        self.folder = folder
        stored = read_overlay(folder / CONFIG_FILE)
        upgrade_published_config(stored)
        self.plan = Plan(merged(default_config(), stored))

    def setups(self) -> list["Published"]:
        """Return the set-ups in this one's folder, and last this one."""
        inner = sorted(self.folder.glob(f"*/{CONFIG_FILE}"))
        return [*(Published(config.parent) for config in inner), self]

    def files(self, name: str) -> list[Path]:
        """Return this set-up's files of that name, without those of the set-ups in its folder."""
        folders = (path for path in self.folder.glob("*/") if not (path / CONFIG_FILE).exists())
        return sorted(file for folder in folders for file in folder.rglob(name))

    @cached_property
    def results(self) -> dict[str, Results]:
        outputs = {}
        for name in self.plan.config.outputs:
            # Few cells have all the seeds, and a table says how many it shows.
            paths = filter(os.path.exists, Paths(self.plan, self.folder).records(name))
            outputs[name] = Results.of(self.plan, name, list(paths), True, self.folder)
        return outputs

    def references(self, raw_dir: str) -> dict[str, dict[Query, list[str]]]:
        """Return the examples' true objects, for each dataset whose exact file is in `raw_dir`."""
        shown = (self.results[name] for name in self.plan.config.examples if name in self.results)
        found = {}
        for name, record in {
            record.dataset: record for results in shown for record in results.records
        }.items():
            dataset = self.plan.config.datasets[name]
            split: Split = "train" if dataset.file else "test"
            path = raw_paths(dataset, raw_dir)[split]
            if path.is_file() and sha256(path) == record.data["files"][split]["sha256"]:
                triples, _ = read_split(path, dataset.read, dataset.strip_closing_stops)
                found[name] = objects_by_query(triples)
            elif path.is_file():
                log.warning(f"{path} is not the file of the published runs, and fills in nothing.")
        return found

    def redraw(self, out: Path) -> dict[str, Drawn]:
        """Write `tables` and `figures` into `out`, from the records alone."""
        plan = self.plan
        config = f"{plan.config.published_dir.removeprefix('{workflow}/')}/{CONFIG_FILE}"
        return {
            name: draw(plan, results, out, missing_from_published(plan, results, config))
            for name, results in self.results.items()
        }


def publish(config: Mapping[str, Any], results: Path, folder: Path) -> None:
    """Publish those of the outputs' records in `results` that have the config's settings."""
    plan = Plan(config)
    if plan.on_dev:
        raise CkbcError(
            "`score_on` is dev, and only test results are published. Run the settings that you "
            "chose without it, and publish that."
        )
    finished = {}
    for name in dict.fromkeys([*plan.config.outputs, "verification", "completion"]):
        # People's ratings are no record, and stay in their store.
        if name not in plan.config.ratings and (
            runs := finished_results(plan, name, results).folders
        ):
            finished[name] = runs
    if not finished:
        raise CkbcError(
            f"{plan.config.results_dir} has no finished run with these settings. Give `publish` "
            "the same --configfile and --config as the run."
        )
    overlay = {
        key: config[key] for key in default_config() if key not in _MACHINE_KEYS | _CALL_KEYS
    }
    overlay |= {"device": "auto", "outputs": list(finished)}
    if url := plan.config.judge.url:
        overlay["judge"] = {**config["judge"], "url": without_login(url)}
    if (place := plan.config.published_dir).startswith("{workflow}"):
        overlay["published_dir"] = place  # So that this config publishes to its own folder.
    occupied = folder.exists() and any(folder.iterdir())
    if occupied:
        before = Published(folder).plan.config
        outputs = [*finished, *before.outputs]
        in_order = dict.fromkeys([*plan.config.outputs, *outputs])
        overlay["outputs"] = [name for name in in_order if name in outputs]
        overlay["seeds"] = sorted({*before.seeds, *plan.config.seeds})
    with atomic(folder) as draft:
        if occupied:
            shutil.copytree(folder, draft)
        write_text(
            draft / CONFIG_FILE,
            yaml.safe_dump(overlay, sort_keys=False, allow_unicode=True, width=100),
        )
        for run in set().union(*finished.values()):
            _copy_run(run, draft / run.relative_to(results))
        if (labels := Path(Paths(plan, results).labels)).exists():
            shutil.copyfile(labels, Paths(plan, draft).labels)
        published = Published(draft)
        _refuse_orphans(published, folder)
        _remove_dataset_texts(published)
        _write_label_metrics(published, folder)
        for drawn in ("tables", "figures"):
            remove(draft / drawn)
        published.redraw(draft)
        _refuse_mismatches(published, folder)
    log.info(f"Published {', '.join(finished)} in {folder}.")


def _copy_run(source: Path, target: Path) -> None:
    remove(target)
    target.mkdir(parents=True)
    shutil.copyfile(source / RECORD_FILE, target / RECORD_FILE)
    if read_accuracy(source / ACCURACY_FILE, source / RECORD_FILE) is not None:
        shutil.copyfile(source / ACCURACY_FILE, target / ACCURACY_FILE)
    for name in (QUERIES_FILE, SCORES_FILE):
        if (source / name).exists():
            pq.write_table(pq.read_table(source / name), target / name, compression="zstd")


def _refuse_orphans(published: Published, folder: Path) -> None:
    """Refuse a record that the new config does not describe: it would vanish from the tables."""
    described = {run for results in published.results.values() for run in results.folders}
    reasons = {
        path: why for results in published.results.values() for path, why in results.skipped.items()
    }
    for path in published.files(RECORD_FILE):
        if path.parent not in described:
            reason = reasons.get(path, "None of the config's outputs has this run.")
            raise CkbcError(
                f"{folder / path.relative_to(published.folder)} was run with other settings than "
                f"these. {reason} Run with `--configfile {folder / CONFIG_FILE}`, publish "
                "elsewhere with `--config published_dir=DIR`, or delete the record's folder."
            )


def _refuse_mismatches(published: Published, folder: Path) -> None:
    for why in (why for results in published.results.values() for why in results.mismatches):
        raise CkbcError(
            f"{why}, so they cannot stand in one table. Nothing was published. Run the published "
            f"ones again with your data and models, to replace them in {folder}; or publish "
            "elsewhere, with `--config published_dir=DIR`."
        )


def _write_label_metrics(published: Published, folder: Path) -> None:
    """Write `true_labelled` into the records that the published labels count for, and no others."""
    if not (harvest := published.results.get("harvest")):
        return
    for cell in harvest.unlabelled:
        log.warning(f"{cell} has no `true_labelled`: the labels in {folder} lack its draw.")
    for record in harvest.records if harvest.sheet else ():
        write_record(record, harvest.folder(cell_of(record), record.seed) / RECORD_FILE)


def _remove_dataset_texts(published: Published) -> None:
    shown: dict[Path, set[Query]] = defaultdict(set)
    for name, results in published.results.items():
        if isinstance(output := published.plan.outputs[name], Examples):
            for run_folder, queries in shown_queries(output, results):
                shown[run_folder].update(queries)
    for path in published.files(QUERIES_FILE):
        table = pq.read_table(path)
        rows = table.to_pylist()
        for row in rows:
            if Query(row["subject"], row["relation"]) not in shown[path.parent]:
                row.update(dict.fromkeys(_DATA_COLUMNS))
        pq.write_table(pa.Table.from_pylist(rows, table.schema), path, compression="zstd")
