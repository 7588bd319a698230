"""Tasks with hidden cells, the baselines, and scoring against whole answers."""

import json
import os
from pathlib import Path

import pyarrow as pa
import pytest

from ckbc.config.overlays import default_config, merged
from ckbc.config.read_options import ReadOptions
from ckbc.config.schema import TaskSettings
from ckbc.errors import CkbcError
from ckbc.evaluation.answer_sets import SetScores, answers_in, is_right
from ckbc.evaluation.baselines import baseline
from ckbc.evaluation.completion import best_threshold, reading_metrics, score_audit, score_filling
from ckbc.evaluation.task_files import auditing_task, filling_task
from ckbc.evaluation.tasks import Task, hide, plant_errors
from ckbc.experiments.paths import raw_paths
from ckbc.experiments.plan import Plan
from ckbc.formats.documents import Document, Paragraph
from ckbc.formats.reading import read_kb
from ckbc.kb.triples import Query, Triple, objects_by_query, to_table

WIDE = ReadOptions(wide=True)


def settings(**changes):
    usual = {"options": ReadOptions(), "phrases": {}, "templates": {}, "score_on": "test"}
    return TaskSettings(**usual | changes)


def candidates(*rows):
    table = to_table([Triple(*row[:3]) for row in rows])
    return table.append_column("confidence", pa.array([row[3] for row in rows], pa.float64()))


@pytest.fixture
def sheet(tmp_path):
    """Sixty things, whose weight decides their size, and whose town decides their region."""
    lines = ["name,weight,size,town,region,link"]
    for number in range(60):
        size, town = "small" if number < 35 else "large", ["Ayr", "Bath", "Cork"][number % 3]
        region = "west" if town == "Cork" else "east"
        lines.append(f"thing {number},{number}.5,{size},{town},{region},https://a.org/{number}")
    (path := tmp_path / "things.csv").write_text("\n".join(lines))
    return path


@pytest.mark.parametrize(
    ("text", "true", "right"),
    [
        ("U.S.A.", "usa", True),
        ("1,200.0", "1200", True),
        ("1e3", "1000", True),
        ("1.5", "15", False),
        ("-3", "3", False),
        ("+", "-", False),
        ("Zu\u0308rich", "Zürich", True),
    ],
)
def test_texts_match_without_case_or_punctuation_and_numbers_by_value(text, true, right):
    assert is_right(text, [["other"], ["alias", true]]) == right


def test_set_metrics_are_lm_kbcs():
    answers = {
        Query("a", "r"): [["x", "ex"], ["y"]],
        Query("b", "r"): [],
        Query("c", "r"): [],
        Query("a", "s"): [["z"]],
    }
    predicted = {Query("a", "r"): ["w", "Ex", "v"], Query("c", "r"): ["x"]}
    assert SetScores(predicted, answers).metrics() == pytest.approx(
        {
            "set_f1": 100 * ((0.4 + 1 + 0) / 3 + 0) / 2,
            "precision": 25,
            "recall": 100 / 3,
            "answered": 50,
            "micro_f1": 100 * 2 / 7,
            "first_right": 0,
        }
    )
    assert SetScores({}, answers).metrics("r")["set_f1"] == pytest.approx(200 / 3)


def test_micro_f1_can_be_of_the_yeses():
    truth, said = ["yes", "yes", "no", "no", "no"], ["yes", "no", "yes", "yes", "no"]
    queries = [Query(str(number), "r") for number in range(5)]
    answers = {query: [[text]] for query, text in zip(queries, truth, strict=True)}
    predicted = {query: [text] for query, text in zip(queries, said, strict=True)}
    assert SetScores(predicted, answers, "yes").metrics()["micro_f1"] == pytest.approx(40)


def test_hidden_cells_become_gaps_and_dev_never_sees_those_of_test(sheet):
    whole = answers_in(read_kb(sheet, WIDE))
    test, dev = (
        filling_task({"train": sheet}, settings(options=WIDE, hidden=0.1, score_on=split))
        for split in ("test", "dev")
    )
    assert len(test.answers) == 24
    assert "link" not in {query.relation for query in test.answers}
    assert answers_in(test.kb) | test.answers == whole
    assert set(test.kb.gaps) == test.answers.keys() == whole.keys() - answers_in(test.kb).keys()
    assert test.kb.path is None
    assert not test.answers.keys() & {*dev.answers, *answers_in(dev.kb)}
    capped = filling_task({"train": sheet}, settings(options=WIDE, hidden=0.1, queries=5))
    assert len(capped.answers) == 5
    assert capped.kb.triples == test.kb.triples


def test_a_planted_error_is_another_rows_value(sheet):
    before = objects_by_query(read_kb(sheet, WIDE).triples)
    task = auditing_task({"train": sheet}, settings(options=WIDE), 10)
    after = objects_by_query(task.kb.triples)
    assert len(task.answers) == 10
    assert {cell for cell in before if after[cell] != before[cell]} == task.answers.keys()
    for cell in task.answers:
        assert after[cell] in [before[other] for other in before if other.relation == cell.relation]
    with pytest.raises(CkbcError, match="Only 0 of"):
        plant_errors(read_kb([("a", "r", "x"), ("b", "r", "X")]), 1)


def test_an_audit_counts_cells_and_not_triples():
    task = Task(read_kb([("a", "r", "x")]), {Query("b", "r"): [["x"]]})
    rows = [("a", "r", "x", 0.1), ("a", "r", "y", 0.2), ("c", "r", "x", 0.4)]
    for confidence, found in ((0.3, 1), (0.5, 0)):
        audit = candidates(("b", "r", "z", confidence), *rows)
        assert score_audit(task, audit).metrics["found_errors"] == found


def test_the_baselines_use_what_each_may(sheet):
    cells = [Query("thing 50", "size"), Query("thing 5", "region"), Query("thing 7", "size")]
    task = hide(read_kb(sheet, WIDE), cells)

    def answers(method):
        return [triple.object for triple in baseline(method, task.kb, cells, 0)]

    assert answers("commonest") == ["small", "east", "small"]
    assert answers("similar_row")[1] == "west"
    assert answers("random_forest") == ["large", "west", "small"]


def write_lines(path, *rows):
    keys = ("SubjectEntity", "Relation", "ObjectEntities")
    path.write_text("".join(json.dumps(dict(zip(keys, row, strict=True))) + "\n" for row in rows))
    return path


def test_lm_kbc_is_scored_at_the_threshold_that_its_backtest_chose(tmp_path):
    train = [("a", "r", [["x", "ex"]]), ("b", "r", []), ("c", "r", []), ("d", "r", [["y"]])]
    files = {
        "train": write_lines(tmp_path / "train.jsonl", *train),
        "test": write_lines(tmp_path / "dev.jsonl", ("e", "r", [["x", "ex"]]), ("f", "r", [])),
    }
    task = filling_task(files, settings(benchmark="lmkbc"))
    assert baseline("commonest", task.kb, list(task.answers), 0) == []
    outcomes = candidates(("a", "r", "ex", 0.41), ("a", "r", "y", 0.19), ("b", "r", "x", 0.1))
    threshold = best_threshold(task, outcomes, [Query("a", "r"), Query("b", "r")])
    assert threshold == 0.3
    found = candidates(("e", "r", "Ex", 0.5), ("f", "r", "x", 0.1))
    answers, metrics = score_filling(task, found, 0.7, threshold)
    assert (metrics["set_f1"], metrics["first_right"], metrics["kept"]) == (100, 100, 0)
    assert metrics["calibration_error"] == pytest.approx(30)
    assert "precision" not in metrics
    assert answers["right"].to_pylist() == [True, False]
    assert score_filling(task, candidates(), 0.7, None).metrics["set_f1"] == 50

    dev = filling_task({"train": files["train"]}, settings(benchmark="lmkbc", score_on="dev"))
    assert len(dev.answers) == 1
    assert len(answers_in(dev.kb).keys() - dev.answers.keys()) == len(answers_in(dev.kb)) == 3


def test_physicals_test_objects_are_new_subjects(tmp_path):
    texts = {
        "train": "objectUID,hot,flies\nsun,1,0\nice,0,0\nbee,-2,1\nlava,1,0\nhot_dog,1,-1\n",
        "test": "hot_dog\n",
        "wording": "uid\tsentence\nhot\tis hot\nflies\tcan fly\n",
    }
    files = {split: tmp_path / split for split in texts}
    for split, text in texts.items():
        files[split].write_text(text)
    task = filling_task(files, settings(benchmark="physical"))
    assert task.answers == {("hot dog", "is hot"): [["yes"]], ("hot dog", "can fly"): [["no"]]}
    assert {column.kind for column in task.kb.columns.values()} == {"yes/no"}
    assert ("bee", "is hot", "no") in task.kb.triples
    dev = filling_task(files, settings(benchmark="physical", score_on="dev"))
    asked, known = ({row.subject for row in rows} for rows in (dev.answers, dev.kb.triples))
    assert asked ^ known == {"sun", "ice", "bee", "lava"}


def test_re_docred_also_asks_what_a_subject_lacks(tmp_path):
    def document(title, kind, *relations):
        entities = [["Peru", "Peruvian"], [title.split(" (")[0]]]
        return {
            "title": title,
            "vertexSet": [[{"name": name, "type": kind} for name in names] for names in entities],
            "labels": [
                {"h": 0, "t": 1, "r": "P17"},
                *({"h": 1, "t": 0, "r": r} for r in relations),
            ],
        }

    files = {split: tmp_path / f"{split}.json" for split in ("train", "test")}
    known = [document("Ann", "PER", "P27", "P19"), document("Lima", "LOC", "P17")]
    files["train"].write_text(json.dumps(known))
    files["test"].write_text(json.dumps([document("Bo (singer)", "PER", "P27")]))
    task = filling_task(files, settings(benchmark="redocred"))
    assert [triple.object for triple in task.kb.triples] == ["Peru"] * 3
    assert task.answers == {
        ("Bo (singer)", "country of citizenship"): [["Peru", "Peruvian"]],
        ("Bo (singer)", "place of birth"): [],
    }


def test_a_cell_is_found_once_and_a_quote_must_be_in_its_own_source():
    answers = {Query(name, "r"): [["x"], ["y"]] for name in "abcd"} | {Query("e", "r"): []}
    task = Task(read_kb([("z", "r", "x")]), answers)
    found = candidates(("a", "r", "x", 0.9), ("a", "r", "y", 0.9), ("b", "r", "x", 0.1))
    found = found.append_column("evidence", [["It is x.", "It is y.", None]])
    found = found.append_column("source", [["f, 1", "f, 1", "from memory"]])
    documents = [Document("f", "a", [Paragraph("So. It is x.", "1"), Paragraph("It is y.", "2")])]
    scored = score_filling(task, found, 0.7, None).answers
    assert reading_metrics(task, scored, documents) == {"cells_found": 25, "verbatim_quotes": 50}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset", "queries", "method", "metric", "published"),
    [
        ("lmkbc2022", 594, None, "set_f1", 16.7),
        ("physical", 5150, "commonest", "micro_f1", 31),
        ("redocred", 600, None, "answered", 0),
    ],
)
def test_the_real_benchmarks_give_their_published_floors(
    dataset, queries, method, metric, published
):
    plan = Plan(merged(default_config(), {"raw_dir": os.environ.get("CKBC_RAW_DIR", "raw")}))
    files = raw_paths(plan.config.datasets[dataset], plan.config.raw_dir)
    if not all(map(Path.exists, files.values())):
        pytest.skip(f"CKBC_RAW_DIR lacks {dataset}.")
    task = filling_task(files, plan.task(dataset))
    assert len(task.answers) == queries
    said = baseline(method, task.kb, list(task.answers), 0) if method else []
    metrics = score_filling(task, to_table(said), None, None).metrics
    assert metrics[metric] == pytest.approx(published, abs=0.25)
