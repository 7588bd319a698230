"""The groups of options that several of the public functions share, beyond `config/options.py`."""

from typing_extensions import TypedDict

from ckbc.config.options import Answering, Confidence, Files, Names, NamesOrFile, Serving, Text


class WithDocuments(TypedDict, total=False):
    """What the model is told beside the triples.

    Args:
        docs: Files or folders to find answers in: text, Markdown, HTML, PDF, Word or JSON Lines.
            The default model is then SmolLM3-3B, and a server is sent passages.
        about: A description of the knowledge base, for the model.
    """

    docs: Files | None
    about: Text | None


class Asking(Answering, total=False):
    """For asking a model about some of a knowledge base's relations.

    Args:
        skip: Relations that are neither asked, nor shown to a model, nor sent to a server.
        send: Further relations, or `all`, that a server may be sent beside those asked.
    """

    skip: Names | None
    send: Names | None


class Filling(WithDocuments, Asking, total=False):
    """For `fill` and `backtest`.

    Args:
        new: Subjects to add, which a backtest imitates by hiding whole rows.
        relations: Ask only these relations, of new subjects too. A server is sent no others.
        min_confidence: Fill a gap only with objects that reach this confidence; by default 0.7.
        one: Relations that have one object per subject, whatever the triples suggest.
        many: Relations that may have several objects per subject.
        closed: Relations whose objects come from a small vocabulary.
        open: Relations whose objects may be anything.
    """

    new: NamesOrFile | None
    relations: Names | None
    min_confidence: Confidence | None
    one: Names | None
    many: Names | None
    closed: Names | None
    open: Names | None


class Verifying(WithDocuments, Serving, total=False):
    """For `verify`."""
