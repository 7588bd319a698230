"""A build hook: a wheel carries the workflow, laid out as in a clone, for `ckbc run`."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The package comes along a second time, beside the Snakefile. Jobs put that copy on their path,
# where the installed one would bring all of site-packages into a job's conda environment.
PARTS = ["Snakefile", "config.yaml", "envs", "presets", "profiles", "rules", "workflow_scripts"]


class BundleWorkflow(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        if version == "editable":
            return
        # From a copy: Hatch leaves a file that is force-included out of its ordinary place.
        self._copy = TemporaryDirectory()
        root = Path(self.root)
        for part in PARTS:
            copy = shutil.copytree if (root / part).is_dir() else shutil.copy
            copy(root / part, Path(self._copy.name, part))
        build_data["force_include"][self._copy.name] = "ckbc/workflow"
