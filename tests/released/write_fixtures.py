"""Write fixtures/8d0f608 and expected/8d0f608.json, with the code of that commit alone.

What later code wrote would pin nothing. Copy this file and stored.py into tests/released of a
checkout of that commit, run this there, and copy the results back:

    PYTHONPATH=workflow_scripts:tests python -m released.write_fixtures

The file of this name in that commit writes the other fixtures.
"""

import json
import shutil
import subprocess
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import yaml
from ckbc.kb.templates import Sentences, with_templates
from ckbc.kb.writing import write_table

import ckbc
from ckbc.cli.main import main as command
from ckbc.evaluation import labelling
from ckbc.kb.triples import to_table, to_triples
from driver import Workflow
from released import stored
from reviewing import Reviewer, store_of

RELEASE = "8d0f608"
HERE = Path(__file__).parent
OUT = Path(RELEASE)
TEMPLATES = {"IsA": "{subject} counts as {object}"}


def models():
    overlay = yaml.safe_load(Path("overlay.yaml").read_bytes())
    overlay["fit"]["lora"] = {"training": {"learning_rate": 0.03, "precision": "float32"}}
    overlay["fit"]["lora"]["decoding"] = {"precision": "float32"}
    facts = to_triples(ckbc.read_triples("kb.tsv"))
    facts += [(f"beast {number}", "habitat", f"place {number % 3}") for number in range(9)]
    ckbc.fit(facts, OUT / "adapters", model="gpt2", lora=True, config=overlay)
    run = "results/runs/example/gpt2/best_untrained/3/seed1/model"
    Workflow(Path.cwd(), yaml.safe_load(Path("overlay.yaml").read_bytes())).run(run)
    shutil.copytree(run, OUT / "untrained", ignore=shutil.ignore_patterns(".*"))
    for name in ("adapters", "untrained"):
        # The one edit: the pretrained model's path is that of a folder which will be gone.
        file = OUT / name / "ckbc.json"
        file.write_text(file.read_text().replace(f"{Path.cwd()}/", ""))
        yield name, stored.of_model(ckbc.load(OUT / name))


def review(name, objects, decide, **options):
    rows = [(f"thing {at}", "IsA", text) for at, text in enumerate(objects)]
    confidences = pa.array(1 - (at + 1) / (len(rows) + 1) for at in range(len(rows)))
    table = to_table(rows).append_column("confidence", confidences)
    write_table(with_templates(table, TEMPLATES), file := Path(f"{name}.parquet"))
    store = store_of(file, audit=name == "audit")
    decide(Reviewer(store, **options))
    store = store.path.rename(OUT / f"{name}.sqlite")
    assert command(["review", "export", str(store), f"{name}.jsonl"]) == 0
    return {
        "changes": ckbc.merge(OUT / "kb.tsv", store, f"{name}.tsv").table().to_pylist(),
        "exported": list(map(json.loads, Path(f"{name}.jsonl").read_bytes().splitlines())),
    }


def accept_in_bulk(reviewer):
    while not reviewer.page.xpath("//button[@data-key='b']"):
        reviewer.press("a")
    reviewer.press("b")


def audit(reviewer):
    reviewer.press("r")
    reviewer.press("a", object="an edit")
    reviewer.press("a")


def labels():
    facts = to_triples(ckbc.read_triples("kb.tsv"))[:8]
    sentences = Sentences.for_relations({fact.relation for fact in facts}, {}, {})
    sheet = labelling.blank_sheet([facts], sentences, "It is true.", 0)
    sheet.labeller, sheet.model_labelled = "a fixed rule", True
    for number, line in enumerate(sheet.triples):
        line.label = number % 4 > 0
    labelling.write_sheet(sheet, OUT / "labels.yaml")
    return labelling.read_sheet(OUT / "labels.yaml").metrics(facts)


def main():
    subprocess.run(["git", "diff", "--quiet", RELEASE, "--", "workflow_scripts"], check=True)
    assert Path(ckbc.__file__).is_relative_to(HERE.parents[1])
    with TemporaryDirectory() as folder, chdir(shutil.copytree(HERE / "fixtures", f"{folder}/a")):
        shutil.rmtree(OUT, ignore_errors=True)
        OUT.mkdir()
        known = [(f"thing {at}", "IsA", "tool") for at in range(4)]
        write_table(to_table(known), OUT / "kb.tsv")
        found = dict(models())
        found["bulk"] = review("bulk", ["toy"] * 30, accept_in_bulk, precision=0.5)
        found["audit"] = review("audit", ["tool"] * 4, audit)
        found["labels"] = labels()
        asked = ["complete", "model", "kettle", "UsedFor", "--out", f"{OUT}/candidates.parquet"]
        assert command([*asked, "--template", "UsedFor=With {subject} one can {object}"]) == 0
        shutil.copytree(OUT, HERE / "fixtures" / OUT, dirs_exist_ok=True)
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in found.items())
    (HERE / "expected" / f"{RELEASE}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
