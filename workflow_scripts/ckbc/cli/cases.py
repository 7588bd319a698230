"""Show a query's nearest cases. This needs no training."""

import logging
from argparse import ArgumentParser, Namespace

from ckbc.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("kb", type=shared.path, metavar="KB", help="a file in any supported format")
    parser.add_argument("subject", metavar="SUBJECT")
    parser.add_argument("relation", metavar="RELATION")
    parser.add_argument("-k", type=shared.positive_count, metavar="N", help="how many cases")
    parser.add_argument("--json", action="store_true", help="print a JSON list")
    shared.add_retriever_option(parser)
    shared.add_device_option(parser)
    shared.add_config_option(parser)
    shared.add_wording_options(parser)
    shared.add_reading_options(parser, "KB")


def main(options: Namespace) -> None:
    from ckbc.api.arguments import Wording, checked_query, table_of
    from ckbc.api.recipes import CompleteRecipe
    from ckbc.kb.triples import to_triples

    triples = to_triples(table_of(options.kb, shared.reading_options(options)))
    relations = {triple.relation for triple in triples}
    query = checked_query(options.subject, options.relation, relations)
    wording = Wording.given(**shared.wording(options)).of(relations)
    recipe = CompleteRecipe.of(options.config, retriever=options.retriever, device=options.device)

    from ckbc.api.model import nearest_cases
    from ckbc.devices import prepare_process

    prepare_process()
    count = options.k or recipe.settings.cases.count
    cases = nearest_cases(triples, query, count, recipe, wording)
    if not cases:
        logging.getLogger(__name__).warning(f"{query.relation} has no other subject's triples.")
    if options.json:
        shared.print_json([case._asdict() for case in cases])
    elif cases:
        shared.print_table(cases[0]._fields, cases, decimals=3)
