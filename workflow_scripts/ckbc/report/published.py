"""A folder of published results. Its records lie as they do in `results_dir`."""

import os
from functools import cached_property
from pathlib import Path

from ckbc.errors import CkbcError
from ckbc.experiments.config import default_config, merged, read_overlay
from ckbc.experiments.paths import Paths
from ckbc.experiments.plan import Plan
from ckbc.report.missing import missing_from_published
from ckbc.report.outputs import Drawn, draw
from ckbc.report.results import Results

CONFIG_FILE = "config.yaml"


class Published:
    def __init__(self, folder: Path) -> None:
        if not (folder / CONFIG_FILE).is_file():
            raise CkbcError(
                f"There are no published results in {folder}. They come with a clone, not with "
                "the installed package; name their folder with `--config published_dir=DIR`."
            )
        self.folder = folder
        self.plan = Plan(merged(default_config(), read_overlay(folder / CONFIG_FILE)))

    @cached_property
    def results(self) -> dict[str, Results]:
        outputs = {}
        for name in self.plan.config.outputs:
            # Few cells have all the seeds, and a table says how many it shows.
            paths = filter(os.path.exists, Paths(self.plan, self.folder).records(name))
            outputs[name] = Results.of(self.plan, name, list(paths), finished_only=True)
        return outputs

    def redraw(self, out: Path) -> dict[str, Drawn]:
        """Write `tables` and `figures` into `out`, from the records alone."""
        plan, config = self.plan, f"results/published/{CONFIG_FILE}"
        return {
            name: draw(plan, results, out, missing_from_published(plan, results, config))
            for name, results in self.results.items()
        }
