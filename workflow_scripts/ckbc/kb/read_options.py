"""What a user can say about a file's layout. Light to import: the config holds one per dataset."""

from ckbc.settings import Settings


class ReadOptions(Settings):
    """How to read a file where its layout is not recognised by itself."""

    always_written = {"columns", "sheet", "encoding"}

    columns: tuple[str, str, str] | None = None
    """The subject, relation and object columns: header names, or positions counted from 1."""
    sheet: str | None = None
    """The sheet of an xlsx workbook."""
    encoding: str | None = None
    """The text encoding, where it is not UTF-8."""
    language: str = "en"
    """The code of the language to take from ConceptNet's URIs, and to prefer in RDF's labels."""
