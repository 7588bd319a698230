"""Which format a file's name stands for."""

from pathlib import Path

TEXT_SUFFIXES = {".txt", ".csv", ".tsv", ".json"}
JSON_LINES_SUFFIXES = {".jsonl", ".ndjson"}
RDF_SUFFIXES = {".nt", ".nq", ".ttl", ".trig"}
PARQUET_SUFFIXES = {".parquet", ".pq"}
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm"}
FOREIGN_SUFFIXES = {".xls", ".ods", ".numbers", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst"}
FOREIGN_SUFFIXES |= {".rdf", ".owl", ".jsonld", ".n3"}
_READ = TEXT_SUFFIXES | JSON_LINES_SUFFIXES | RDF_SUFFIXES | PARQUET_SUFFIXES | WORKBOOK_SUFFIXES
OUTPUT_SUFFIXES = (".parquet", ".xlsx", ".csv", ".tsv", ".jsonl", ".nt", ".ttl")


def is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def format_suffix(path: Path) -> str:
    """Return the suffix that names a file's format, such as ".csv" for kb.CSV.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def has_known_suffix(path: Path) -> bool:
    """Return whether a name, which need not exist, is that of a file that can be read."""
    return format_suffix(path) in _READ
