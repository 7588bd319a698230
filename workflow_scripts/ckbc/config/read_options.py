"""What a user can say about a file's layout. Light to import: the config holds one per dataset."""

from typing import Self

from pydantic import model_validator

from ckbc.config.settings import Settings


class ReadOptions(Settings):
    """How to read a file where its layout is not recognised by itself."""

    columns: tuple[str, ...] | None = None
    """The subject, relation and object columns: header names, or positions counted from 1.
    With `wide`: the subject's column and then, unless all others are meant, the relations'."""
    sheet: str | None = None
    """The sheet of an xlsx workbook."""
    encoding: str | None = None
    """The text encoding, where it is not UTF-8."""
    language: str = "en"
    """The code of the language to take from ConceptNet's URIs, and to prefer in RDF's labels."""
    wide: bool = False
    """The file has a row for each subject and a column for each relation."""
    split: str | None = None
    """What separates the objects in a wide sheet's cell. With null, each column's own."""
    missing: tuple[str, ...] | None = None
    """What marks a gap in a wide sheet, beside `?`. With null, NA, NULL, unknown and the like."""

    @model_validator(mode="after")
    def _enough_columns(self) -> Self:
        if self.columns is not None and len(self.columns) != 3 and not (self.wide and self.columns):
            raise ValueError("`columns` should name three: subject, relation and object")
        return self
