"""Documents become paragraphs with their places, and a file that gives none is named."""

import json
import shutil

import docx
import pytest
from pypdf import PdfWriter

from ckbc.config.overlays import WORKFLOW_DIR
from ckbc.errors import CkbcError
from ckbc.formats import documents
from ckbc.formats.documents import Paragraph, read_documents


@pytest.fixture
def notes(tmp_path, monkeypatch):
    monkeypatch.setenv("CKBC_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "notes").mkdir()
    return tmp_path / "notes"


@pytest.mark.parametrize(
    ("name", "content", "places"),
    [
        ("a.md", "\ufeff# Zoë\r\n\r\nShe was born\r\nin Oslo.\r\n", ("line 1", "line 3")),
        ("a.TXT", "Zoë\n===\nShe was born in Oslo.", ("line 1", "line 3")),
        (
            "a.html",
            "<h1>Zoë</h1><script>x</script>\n<p>She was <b>born</b> in<!-- a --> Oslo.</p><img src='http://127.0.0.1:9/a'>",
            ("line 1", "line 2"),
        ),
    ],
)
def test_text_markdown_and_html(notes, name, content, places):
    (notes / name).write_bytes(content.encode())
    [document] = read_documents([notes])
    assert document[:2] == (f"notes/{name}", "a")
    assert document.paragraphs == [("Zoë", places[0], 1), ("She was born in Oslo.", places[1], 0)]


def test_word_pdf_and_json_lines(notes):
    word = docx.Document()
    word.add_heading("Zoë", 2)
    cells = word.add_table(1, 2).rows[0].cells
    cells[0].text, cells[1].text = "Born", "Oslo"
    word.save(notes / "a.docx")
    shutil.copy(WORKFLOW_DIR / "presets/expedition/notes/karsk.pdf", notes / "b.pdf")
    records = [{"title": "Zoë", "body": "She was born in Oslo."}, {"id": 7, "text": "{Ann}"}]
    (notes / "c.jsonl").write_text("\n\n".join(map(json.dumps, records)))
    word, pdf, first, second = read_documents([notes])
    assert word.paragraphs == [("Zoë", "paragraph 1", 2), ("Born Oslo", "paragraph 2", 0)]
    assert "It lives in caves, where it eats fungi." in pdf.paragraphs[-1].text
    assert pdf.paragraphs[-1].place == "page 2"
    assert (first.title, first.paragraphs) == (
        "Zoë",
        [Paragraph("She was born in Oslo.", "line 1")],
    )
    assert second.paragraphs == [Paragraph("{Ann}", "line 3")]


def test_each_file_without_text_is_named_and_the_rest_are_read(notes, caplog):
    scan = PdfWriter()
    scan.add_blank_page(100, 100)
    scan.write(notes / "scan.pdf")
    bad = {
        "photo.jpg": b"\xff\xd8",
        "old.txt": "Zoë".encode("cp1252"),
        "cut.docx": b"PK",
        "a.jsonl": b"{",
    }
    for name, content in (bad | {"good.txt": b"Text.", ".hidden.txt": b"Secret."}).items():
        (notes / name).write_bytes(content)
    assert [document.source for document in read_documents([notes])] == ["notes/good.txt"]
    assert all(f"notes/{name} (" in caplog.text for name in [*bad, "scan.pdf"])
    with pytest.raises(CkbcError, match="no file or folder"):
        read_documents([notes / "missing"])


def test_a_file_is_read_again_only_if_its_content_has_changed(notes, monkeypatch):
    for name in ("a", "b"):
        (notes / f"{name}.txt").write_text(name)
    read_documents([notes])
    (notes / "a.txt").rename(notes / "c.txt")
    (notes / "b.txt").write_text("new")
    read, parts_of = [], documents._parts_of
    monkeypatch.setattr(
        documents, "_parts_of", lambda file: read.append(file.name) or parts_of(file)
    )
    assert [(one.title, one.paragraphs[0].text) for one in read_documents([notes])] == [
        ("b", "new"),
        ("c", "a"),
    ]
    assert read == ["b.txt"]
