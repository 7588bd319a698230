"""Keep the candidates for real gaps that `fill` would, with the note that a review needs."""

import logging
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ckbc.config.schema import Split, TaskSettings
from ckbc.evaluation.task_files import whole_kb
from ckbc.files import read_json
from ckbc.formats.notes import note_on, with_note
from ckbc.kb.triples import to_queries, write_parquet
from ckbc.progress import counted

log = logging.getLogger(__name__)


def main(
    shards: list[Path],
    summaries: list[Path],
    filled: Path,
    paths: dict[Split, Path],
    task: TaskSettings,
    min_confidence: float,
) -> None:
    candidates = pa.concat_tables(map(pq.read_table, shards))
    kept = candidates.filter(pc.field("confidence") >= min_confidence)
    answered = dict.fromkeys(to_queries(kept))
    write_parquet(with_note(kept, note_on(whole_kb(paths, task), answered)), filled)
    gaps = sum(len(read_json(summary)["queries"]) for summary in summaries)
    log.info(
        f"{filled} has {counted(len(kept), 'triple')}, for {len(answered):,} of {gaps:,} gaps."
    )
