"""A setting that is added later, and left at its default, changes nothing that is stored."""

import json
import shutil
import subprocess
import sys

from ckbc.config.overlays import WORKFLOW_DIR

PROBE = """
import json, sys
from pathlib import Path
from ckbc.experiments.cells import Cell
from ckbc.report.publishing import Published
from ckbc.resuming import WorkDir

published = Published(Path(sys.argv[1]))
settings = published.plan.settings(Cell("conceptnet", "bart", "ecbrf", 40))
print(json.dumps({
    "grown": hasattr(settings.training, "rank"),
    "fingerprint": WorkDir(Path(), settings).fingerprint,
    "records": {name: len(own.records) for name, own in published.results.items()},
    "skipped": [why for own in published.results.values() for why in own.skipped.values()],
}))
"""


def probe(folder, field=None, value=None):
    """What a checkout makes of the published records, with one more field in `training`."""
    shutil.copytree(WORKFLOW_DIR / "workflow_scripts", folder / "workflow_scripts")
    config = (WORKFLOW_DIR / "config.yaml").read_text()
    if field:
        file, place = (
            folder / "workflow_scripts/ckbc/config/settings.py",
            "    patience: PositiveCount\n",
        )
        file.write_text(file.read_text().replace(place, f"    {field}\n{place}"))
        config = config.replace("\ntraining:\n", f"\ntraining:\n  rank: {value}\n")
    (folder / "config.yaml").write_text(config)
    command = [sys.executable, "-c", PROBE, WORKFLOW_DIR / "results/published"]
    return json.loads(subprocess.check_output(command, cwd=folder / "workflow_scripts"))


def test_a_new_setting_counts_only_once_it_leaves_its_default(tmp_path):
    before = probe(tmp_path / "before")
    assert before["records"]["claims"] >= 17
    assert not before["skipped"]
    assert probe(tmp_path / "default", "rank: Count = 0", 0) == before | {"grown": True}

    used = probe(tmp_path / "used", "rank: Count = 0", 8)
    assert used["fingerprint"] != before["fingerprint"]
    assert used["records"]["claims"] == 0
    assert all("training.rank is not set in the record, and 8" in why for why in used["skipped"])
    assert len(used["skipped"]) == sum(before["records"].values()) - sum(used["records"].values())
