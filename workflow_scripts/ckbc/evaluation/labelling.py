"""How much of a harvest is true, by labels that were given blind.

A seeded rule draws some triples of each row. They are shuffled together on one sheet, which shows
no row and no score. The filled-in sheet gives a row its `true_labelled`, but only while the row's
draw is the very one that was put on the sheet.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import NormalDist

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from ckbc.errors import CkbcError
from ckbc.evaluation.intervals import Interval
from ckbc.files import check_version, digest, write_text
from ckbc.kb.triples import Triple
from ckbc.kb.wording import Wording

FORMAT_VERSION = 1
METRICS = ("true_labelled", "true_labelled_low", "true_labelled_high", "labelled")
_INSTRUCTION = """\
# Say who labels, and whether that is a model. Then set each label to true or false by the
# criterion, without looking at the harvests, and change nothing else.
"""


class SheetLine(BaseModel):
    model_config = ConfigDict(extra="forbid")

    label: bool | None
    sentence: str
    subject: str
    relation: str
    object: str


class Sheet(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format_version: int = FORMAT_VERSION
    labeller: str | None
    model_labelled: bool | None
    criterion: str
    draws: list[str]
    """A checksum of each row's draw. They do not reveal which row a triple came from."""
    triples: list[SheetLine]

    def metrics(self, drawn: Sequence[Triple]) -> dict[str, float]:
        """Return `METRICS`, or nothing unless this draw is on the sheet and wholly labelled."""
        labels = {
            Triple(line.subject, line.relation, line.object): line.label for line in self.triples
        }
        given = [labels.get(triple) for triple in drawn]
        if not drawn or digest(drawn) not in self.draws or None in given:
            return {}
        shares = (100 * share for share in wilson_interval(given.count(True), len(given)))
        return dict(zip(METRICS, (*shares, len(given)), strict=True))


def draw(triples: Iterable[Triple], count: int, seed: int) -> list[Triple]:
    """Draw a uniform sample by checksum, so rows that share triples share many drawn ones too."""
    return sorted(set(triples), key=lambda triple: digest("draw", seed, triple))[:count]


def blank_sheet(
    draws: Sequence[Sequence[Triple]], wording: Wording, criterion: str, seed: int
) -> Sheet:
    """Return a sheet without labels. A triple that several rows drew appears once."""
    every = {triple for drawn in draws for triple in drawn}
    lines = [
        SheetLine(label=None, sentence=wording.sentence(triple), **triple._asdict())
        for triple in sorted(every, key=lambda triple: digest("order", seed, triple))
    ]
    return Sheet(
        labeller=None,
        model_labelled=None,
        criterion=criterion,
        draws=sorted(set(map(digest, draws))),
        triples=lines,
    )


def write_sheet(sheet: Sheet, path: Path) -> None:
    head = yaml.safe_dump(
        sheet.model_dump(exclude={"triples"}), sort_keys=False, allow_unicode=True, width=100
    )
    # One line a triple, however long.
    lines = yaml.safe_dump(
        sheet.model_dump(include={"triples"}),
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None,
        width=10**6,
    )
    write_text(path, _INSTRUCTION + head + lines)


def read_sheet(path: Path) -> Sheet:
    """Read a sheet that has been filled in."""
    try:
        content = yaml.safe_load(path.read_bytes())
        if isinstance(content, dict) and isinstance(version := content.get("format_version"), int):
            check_version(path, version, FORMAT_VERSION)
        sheet = Sheet.model_validate(content)
    except (OSError, yaml.YAMLError) as error:
        raise CkbcError(f"Cannot read the labels in {path}: {error}") from error
    except ValidationError as error:
        fault = error.errors()[0]
        place = " ".join(
            f"number {key + 1}" if isinstance(key, int) else key for key in fault["loc"]
        )
        raise CkbcError(
            f"{path} is not a valid labelling sheet. At {place or 'its top'}: {fault['msg']}. "
            "Fix that, or start again from the sheet of `snakemake labelling`."
        ) from error
    if not sheet.labeller or sheet.model_labelled is None:
        raise CkbcError(
            f"{path} does not say who labelled it. Fill in `labeller`, and set `model_labelled` "
            "to true or false."
        )
    return sheet


def wilson_interval(count: int, total: int) -> Interval:
    """Return the share `count / total`, and its 95% interval."""
    z, share = NormalDist().inv_cdf(0.975), count / total
    spread = z * (share * (1 - share) * total + z**2 / 4) ** 0.5
    low, high = ((count + z**2 / 2 + sign * spread) / (total + z**2) for sign in (-1, 1))
    return Interval(share, max(0, low), min(1, high))
