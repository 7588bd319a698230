"""What is remembered from one command to the next, without a review store."""

import shutil
from pathlib import Path

import pytest
import yaml
from openpyxl import load_workbook

import ckbc
import tiny
from ckbc.cli.main import main
from ckbc.config.read_options import ReadOptions
from ckbc.formats.notes import note_in, note_on, with_note
from ckbc.formats.reading import read_kb
from ckbc.formats.rereading import read_as_before
from ckbc.kb.triples import Triple, to_table
from servers import chatting

SHEET = "name,eats,lives_in\nowl,,barns\nhen,corn+worms,\nfox,hens,dens\ncow,,\n"
OWL, HEN, COW = (
    Triple("owl", "eats", "mice"),
    Triple("hen", "lives_in", "coops"),
    Triple("cow", "eats", "hay"),
)


@pytest.fixture(autouse=True)
def sheet(tmp_path, monkeypatch):
    monkeypatch.setenv("CKBC_STATE_DIR", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    Path("kb.csv").write_text(SHEET)


def proposed(kb, *triples, **options):
    note = note_on(read_kb(kb, ReadOptions(**options)), [triple.query for triple in triples])
    return with_note(to_table(triples), note)


def edit(file, old, new):
    Path(file).write_text(Path(file).read_text().replace(old, new))


@pytest.mark.parametrize("kb", ["grown.csv", "kb.csv"])
def test_a_new_run_does_not_bring_back_what_was_removed(kb):
    ckbc.merge("kb.csv", proposed("kb.csv", OWL, HEN), "grown.csv")
    shutil.move("grown.csv", kb)
    edit(kb, "mice", "")
    for _ in range(2):
        merged = ckbc.merge(kb, proposed(kb, OWL, COW), "again.csv")
        assert (merged.added, [change.new for change, _ in merged.refused]) == ([COW], [OWL])
    assert ckbc.merge(kb, [OWL], "again.csv").added == [OWL]


def test_a_result_that_was_not_taken_up_keeps_nothing_out():
    ckbc.merge("kb.csv", proposed("kb.csv", OWL, HEN), "grown.csv")
    Path("grown.csv").unlink()
    assert ckbc.merge("kb.csv", proposed("kb.csv", HEN, COW), "grown.csv").added == [HEN, COW]
    shutil.move("grown.csv", "kb.csv")
    assert ckbc.merge("kb.csv", proposed("kb.csv", OWL), "grown.csv").added == [OWL]


def test_a_renamed_result_is_known_without_any_of_its_additions():
    changes = proposed("kb.csv", OWL)
    ckbc.merge("kb.csv", changes, "grown.csv")
    shutil.copy("kb.csv", "copy.csv")
    edit("grown.csv", "mice", "")
    assert ckbc.merge("copy.csv", changes, "other.csv").added == [OWL]
    shutil.move("grown.csv", "final.csv")
    assert ckbc.merge("final.csv", changes, "again.csv").added == []


def test_a_workbook_itself_tells_what_was_added_to_it():
    ckbc.convert("kb.csv", "kb.xlsx", to_wide=True)
    ckbc.merge("kb.xlsx", proposed("kb.xlsx", OWL), "grown.xlsx")
    book = load_workbook("grown.xlsx")
    [cell] = (cell for row in book.worksheets[0] for cell in row if cell.value == "mice")
    cell.value = None
    book.save("final.xlsx")
    shutil.rmtree("state")
    assert ckbc.merge("final.xlsx", proposed("final.xlsx", OWL, COW), "again.xlsx").added == [COW]


def test_a_given_language_wins_even_if_it_is_the_default():
    Path("kb.ttl").write_text('@prefix : <http://a.example/> . :owl :eats "mice"@en, "möss"@sv .')
    changes = proposed("kb.ttl", Triple("owl", "eats", "lemming"), language="sv")
    for given, tag in (({}, "sv"), ({"language": "en"}, "en")):
        ckbc.merge("kb.ttl", changes, "grown.ttl", **given)
        assert f'"lemming"@{tag}' in Path("grown.ttl").read_text()


def answering(request):
    top = [{"token": "Yes", "logprob": -0.01}, {"token": "No", "logprob": -5}]
    choice = {"message": {"content": "acorns"}, "logprobs": {"content": [{"top_logprobs": top}]}}
    return [choice] * request.get("n", 1)


@pytest.mark.parametrize("out", ["new.parquet", "new.csv"])
@pytest.mark.parametrize(
    "command",
    [
        "complete kb.csv --queries asked.tsv",
        "harvest kb.csv --subjects owl --relations eats",
    ],
)
def test_candidates_remember_how_the_sheet_was_read_and_what_it_held(
    models, monkeypatch, command, out
):
    monkeypatch.setenv("CKBC_CACHE_DIR", "cache")
    Path("tiny.yaml").write_text(yaml.safe_dump(tiny.config(models)))
    Path("asked.tsv").write_text("subject\trelation\nowl\teats\n")
    with chatting(answering) as (url, _):
        fixed = f"--split + --out {out} --config tiny.yaml --server {url} --model m"
        assert main(f"{command} {fixed}".split()) == 0
    kb = read_as_before("kb.csv", ReadOptions(), note_in(out).kb)
    assert ("hen", "eats", "worms") in kb.triples
    assert ckbc.merge("kb.csv", out, "grown.csv").added == [("owl", "eats", "acorns")]
    edit("kb.csv", "owl,,", "owl,voles,")
    [(_, reason)] = ckbc.merge("kb.csv", out, "again.csv").refused
    assert "filled since" in reason
