"""Notes on how the records' settings differ from the papers', which config.yaml holds."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from itertools import combinations
from typing import Any

from ckbc.config.overlays import default_config
from ckbc.config.schema import NO_MODEL
from ckbc.config.settings import RunSettings
from ckbc.evaluation.record import Record
from ckbc.experiments.cells import Cell, HarvestRun, Run
from ckbc.experiments.plan import Plan
from ckbc.report.results import cell_of
from ckbc.report.words import join_words, shots_label

Labels = Mapping[str, Mapping[str, str]]

PAPERS_DATASETS = ("conceptnet", "atomic")
_DATA_KEYS = ("strip_stops", "phrases", "templates", "shots_per", "few_shot_dev")
# The second paper gives no other settings.
_HARVEST_KEYS = (
    *("model", "queries.count", "tuning.texts", "training.epochs", "training.max_steps"),
    *("contexts.least", "contexts.most", "search.beams"),
)
_NAMES = {
    "training.learning_rate": "learning rate",
    "training.batch_size": "batch size",
    "training.warmup_steps": "warm-up steps",
    "training.decay": "decay",
    "training.epochs": "most epochs",
    "training.min_steps": "least steps",
    "training.max_steps": "most steps",
    "training.evaluate_every": "steps between evaluations",
    "queries.count": "queries",
    "tuning.texts": "texts tuned on",
}
_UNLIMITED = {"training.epochs": "no limit", "training.max_steps": "no limit"}
_UNLIMITED |= {"queries.count": "all", "tuning.texts": "all"}


def departures(records: Iterable[Record], labels: Labels) -> list[str]:
    """Return a sentence for each group of runs that share settings which are not the paper's."""
    applies_to: dict[str, set[Cell]] = defaultdict(set)
    differing: dict[tuple[str, str], dict[Cell, Any]] = defaultdict(dict)
    for record in records:
        cell = cell_of(record)
        for key, ours, papers in _compared(record):
            applies_to[key].add(cell)
            if ours != papers:
                differing[key, _text(key, ours)][cell] = papers
    by_runs: dict[str, list[str]] = defaultdict(list)
    for (key, ours), papers in differing.items():
        values = sorted({_text(key, value) for value in papers.values()}, key=lambda t: (len(t), t))
        # Only an own source has parameters, but the note must tell its runs from all the others.
        among = applies_to["cases.source" if key.startswith("cases.") else key]
        by_runs[_describe_runs(papers.keys(), among, labels)].append(
            f"{_NAMES.get(key, key)} {ours} ({join_words(values, 'or')})"
        )
    return [
        f"Our settings{runs}, with the paper's in brackets: {'; '.join(by_runs[runs])}."
        for runs in sorted(by_runs, key=len)
    ]


@cache
def _paper_plan() -> Plan:
    return Plan(default_config())


def _compared(record: Record) -> Iterator[tuple[str, Any, Any]]:
    """Yield each setting that affects the run, with its value and the paper's."""
    config, settings = _paper_plan().config, record.settings
    if "tuning" in settings:
        if "sampling" not in settings:  # Such a row is not the paper's method at all.
            run = HarvestRun(config.harvest.dataset, config.harvest.model, "prefix_pdbs")
            ours, papers = _flat(settings), _flat(_paper_plan().effective_settings(run))
            untuned = ("tuning.", "training.") if settings["tuning"]["method"] == "none" else ()
            keys = (key for key in _HARVEST_KEYS if not key.startswith(untuned))
            yield from ((key, ours.get(key), papers.get(key)) for key in keys)
        return
    if "decoding" not in settings or record.model == NO_MODEL:
        return
    # A variant, model or dataset that config.yaml lacks is compared with the nearest it has.
    nearest = "ecbrf" if settings["cases"]["count"] else "comet"
    variant = config.variants.get(record.variant)
    wanted = _paper_plan().effective_settings(
        Run(
            record.dataset if record.dataset in PAPERS_DATASETS else PAPERS_DATASETS[0],
            record.model if record.model in config.models else "bart",
            record.variant if variant and "method" not in variant.decoding else nearest,
            record.shots,
            record.seed,
        )
    )
    if record.model in config.models:
        yield "model", settings["model"], wanted["model"]
    if settings["retriever"] and wanted["retriever"]:
        yield "retriever", settings["retriever"]["name"], wanted["retriever"]["name"]
    ours, papers = _with_defaults(settings), _with_defaults(wanted)
    for key in ours | papers:
        idle = key.startswith("training.") and ours["training.epochs"] == 0
        if key != "cases.retriever" and (not idle or key == "training.epochs"):
            yield key, ours.get(key), papers.get(key)
    if record.dataset in PAPERS_DATASETS:
        data, papers_data = settings["data"], wanted["data"]
        yield from ((key, data.get(key), papers_data.get(key)) for key in _DATA_KEYS)
        if record.shots != "full":
            same = data.get("given_sample") == papers_data.get("given_sample", "unpublished")
            yield "training samples", "the authors'" if same else "drawn anew", "the authors'"


def _with_defaults(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return a run's settings by their dotted keys, with those that a record leaves out."""
    sections = {}
    for name, section in RunSettings.model_fields.items():
        fields = section.annotation.model_fields  # type: ignore[union-attr]
        defaults = {key: field.default for key, field in fields.items() if not field.is_required()}
        sections[name] = defaults | settings[name]
    return _flat(sections)


def _flat(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        nested = isinstance(value, Mapping)
        flat |= _flat(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def _text(key: str, value: Any) -> str:
    if value is None:
        return _UNLIMITED.get(key, "not set")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return f"{value:,}".replace("e-0", "e-")
    if (key, value) == ("training.evaluate_every", "epoch"):
        return "one epoch"
    return f'"{value}"' if key.startswith("prompt.") else str(value)


def _describe_runs(cells: Collection[Cell], among: set[Cell], labels: Labels) -> str:
    """Describe these cells by the fewest fields that distinguish them from the others."""
    chosen = set(cells)
    if chosen == among:
        return ""
    for count in range(1, len(Cell._fields)):
        for fields in combinations(Cell._fields, count):
            for words, named in ((" for ", chosen), (" except for ", among - chosen)):
                values = {field: {getattr(cell, field) for cell in named} for field in fields}
                if named == {c for c in among if all(getattr(c, f) in values[f] for f in fields)}:
                    return words + ", ".join(_names(f, values[f], labels) for f in fields)
    return f" for {join_words(sorted(map(str, chosen)))}"


def _names(field: str, values: Iterable[Any], labels: Labels) -> str:
    if field == "shots":
        sizes = sorted(values, key=lambda shots: (shots == "full", shots))
        return join_words("all the data" if n == "full" else shots_label(n) for n in sizes)
    return join_words(sorted(labels[field].get(value, value) for value in values))
