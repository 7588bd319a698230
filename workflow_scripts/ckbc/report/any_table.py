"""The table that a definition in the config asks for."""

from ckbc.experiments.schema import Claims, Examples, Table
from ckbc.report.claims import claims_table
from ckbc.report.document import Document
from ckbc.report.examples import example_table
from ckbc.report.results import Results
from ckbc.report.tables import metric_table

AnyTable = Table | Examples | Claims


def table_of(definition: AnyTable, results: Results) -> Document:
    if isinstance(definition, Claims):
        return claims_table(definition, results)
    if isinstance(definition, Examples):
        return example_table(definition, results)
    return metric_table(definition, results)
