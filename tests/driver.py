"""Running Snakemake as a user would, in a folder of the test's own."""

import csv
import json
import os
import re
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import yaml

from ckbc.config.overlays import WORKFLOW_DIR

# Nothing in a quick test may reach the hub.
OFFLINE = {"HF_HUB_OFFLINE": "1"}


def jobs_in(output):
    """How many jobs of each rule Snakemake's output lists."""
    return Counter(re.findall(r"^(?:local)?rule (\w+):", output, re.M))


@dataclass
class Workflow:
    folder: Path
    config: dict
    checkout: Path = WORKFLOW_DIR

    @property
    def results(self):
        return self.folder / self.config["results_dir"]

    def command(self, *arguments):
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "overlay.yaml").write_text(yaml.safe_dump(self.config, sort_keys=False))
        snakemake = [sys.executable, "-m", "snakemake", "--snakefile", self.checkout / "Snakefile"]
        # The default scheduler starts a solver for each choice, which takes longer than a tiny job.
        options = ["--scheduler", "greedy", "--configfile", "overlay.yaml", "--cores", "2"]
        return [*snakemake, *options, *arguments]

    def run(self, *arguments, succeeds=True, environment=OFFLINE):
        """Snakemake's whole output."""
        done = subprocess.run(
            self.command(*arguments),
            cwd=self.folder,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert (done.returncode == 0) == succeeds, done.stdout[-6000:]
        return done.stdout

    def planned(self, *arguments):
        """How many jobs of each rule a dry run lists."""
        return jobs_in(self.run("-n", *arguments))

    def record(self, run):
        return json.loads((self.results / "runs" / run / "record.json").read_text())

    def table(self, name):
        with (self.results / "tables" / f"{name}.csv").open(newline="") as file:
            return list(csv.DictReader(file))
