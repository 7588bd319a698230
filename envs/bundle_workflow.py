"""A build hook: a wheel carries the workflow, laid out as in a clone, for `ckbc run`."""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The package comes along a second time, beside the Snakefile. Jobs put that copy on their path,
# where the installed one would bring all of site-packages into a job's conda environment.
PARTS = ["Snakefile", "config.yaml", "envs", "presets", "profiles", "rules", "workflow_scripts"]


class BundleWorkflow(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        if version == "editable":
            return
        root = Path(self.root)
        for part in PARTS:
            for file in [root / part, *(root / part).rglob("*")]:
                if file.is_file() and "__pycache__" not in file.parts:
                    inside = f"ckbc/workflow/{file.relative_to(root).as_posix()}"
                    build_data["force_include"][str(file)] = inside
