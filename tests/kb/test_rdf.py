import random
from pathlib import Path

import pyoxigraph
import pytest

import ckbc
from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.formats.changes import Change
from ckbc.formats.merging import merge_into
from ckbc.formats.reading import read_kb
from ckbc.kb.triples import Triple, to_triples

INPUTS = Path(__file__).parent / "inputs" / "rdf"
PREFIXES = """\
@prefix x: <http://example.org/> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>
"""


def read(path, **options):
    return ["|".join(one) for one in to_triples(read_kb(path, ReadOptions(**options)).table)]


def change(words):
    """Read "+new", "-old" or "old>new"."""
    old, _, new = words.lstrip("-").replace("+", ">", 1).partition(">")
    return Change(*(Triple(*one.split("|")) if one else None for one in (old, new)), "")


@pytest.fixture
def save(tmp_path):
    def save(text, name="kb.ttl", prefixes=PREFIXES):
        (tmp_path / name).write_bytes((prefixes + text).encode())
        return tmp_path / name

    return save


@pytest.fixture
def merge(tmp_path):
    def merge(kb, *changes, **options):
        """Return the new lines (all, if old ones changed), and the reasons for skipping."""
        out = tmp_path / f"out{kb.suffix}"
        merged = merge_into(read_kb(kb, ReadOptions(**options)), list(map(change, changes)), out)
        text = out.read_text().removeprefix(kb.read_text()).removeprefix(PREFIXES)
        return text.splitlines(), [reason for _, reason in merged.skipped]

    return merge


@pytest.mark.parametrize(
    ("name", "triples"),
    [
        ("skos", ["heron|altLabel|grey heron", "heron|broader|bird"]),
        ("owl", ["wheel|part of|bicycle"]),
        ("typed", ["spider|legs|8", "spider|eats|fly", "fly|eats|nectar"]),
        ("homonyms", ["crane (N1)|kind_of|bird", "crane (N2)|kind_of|machine"]),
    ],
)
def test_files_are_read_as_their_owners_mean_them(name, triples):
    assert read(INPUTS / f"{name}.ttl") == triples


@pytest.mark.parametrize(
    ("changes", "lines"),
    [
        ("skos.add.tsv", ["v:c3 skos:broader v:c1 ."]),
        ("skos.language.add.tsv", ['v:c3 skos:altLabel "winter wren"@en .']),
        (
            "owl.add.tsv",
            [
                "x:B3 rdfs:subClassOf "
                "[ a owl:Restriction ; owl:onProperty x:R1 ; owl:someValuesFrom x:B2 ] ."
            ],
        ),
        (
            "typed.add.tsv",
            [
                "x:A2 x:legs 6 .",
                "x:A1 x:eats x:A4 .",
                'x:bat rdfs:label "bat"@en .',
                "x:bat x:eats x:A2 .",
            ],
        ),
    ],
)
def test_additions_use_the_files_own_terms(tmp_path, changes, lines):
    kb = INPUTS / f"{changes.partition('.')[0]}.ttl"
    ckbc.merge(kb, INPUTS / changes, tmp_path / "out.ttl")
    assert (tmp_path / "out.ttl").read_text().splitlines() == kb.read_text().splitlines() + lines


def test_homonyms_are_changed_one_at_a_time(merge, save):
    lines, skipped = merge(
        INPUTS / "homonyms.ttl",
        "-crane (N1)|kind_of|bird",
        "+crane|has|legs",
        "+crane (N2)|has|bird",
    )
    assert 'x:N1 rdfs:label "crane" .' in lines
    assert lines[-1] == "x:N2 x:has x:bird ."
    assert skipped == ["with a name that several nodes have"]
    unlabelled = save("x:crane x:is x:tall . <http://other.example/crane> x:is x:tall, x:old .\n")
    assert merge(unlabelled, "-crane|is|tall") == ([], skipped)


def test_names_find_their_nodes_in_any_case_and_by_synonym(merge):
    changes = ["+Wren|related|grey heron", "+c2|broader|Bird", "+wren|prefLabel|jenny"]
    assert merge(INPUTS / "skos.ttl", *changes) == (
        ["v:c3 skos:related v:c2 ."],
        ["already there", "renaming a node"],
    )


def test_new_terms_are_declared_like_the_others(merge):
    lines, _ = merge(INPUTS / "owl.ttl", "+bell|heard in|wheel")
    assert lines == [
        "x:bell a owl:Class .",
        'x:bell rdfs:label "bell" .',
        "x:heard_in a owl:ObjectProperty .",
        'x:heard_in rdfs:label "heard in" .',
        "x:bell rdfs:subClassOf "
        "[ a owl:Restriction ; owl:onProperty x:heard_in ; owl:someValuesFrom x:B2 ] .",
    ]
    lines, _ = merge(INPUTS / "owl.ttl", "+valve|made of|brass")
    assert {"x:valve a owl:Class .", "x:brass a owl:Class ."} < set(lines)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("x:owl a x:bird .", "x:wren x:heardIn x:bird ."),
        (
            "x:owl a x:bird ; <http://example.org/p#eats> x:vole .",
            "x:wren <http://example.org/p#heardIn> x:bird .",
        ),
        (
            "@prefix : <http://mine.example/> . x:owl a x:bird ; :eats x:vole .",
            ":wren :heardIn x:bird .",
        ),
        ("<http://example.org/owl/> a x:bird .", "x:wren x:heardIn x:bird ."),
        ("<owl> a <bird> .", "<wren> <heardIn> <bird> ."),
        ("<#owl> a <#bird> .", "<#wren> <#heardIn> <#bird> ."),
        ("@base <http://a.example/b/> . <owl> a <bird> .", "<wren> <heardIn> <bird> ."),
        (
            "<http://dbpedia.org/resource/owl> a x:bird .",
            "<urn:ckbc:concept#wren> <urn:ckbc:relation#heardIn> x:bird .",
        ),
    ],
)
def test_nothing_is_minted_in_anothers_namespace(merge, save, text, line):
    assert merge(save(text + "\n"), "+wren|heardIn|bird") == ([line], [])


def test_a_new_node_takes_no_iri_that_is_in_use(merge, save):
    kb = save('x:a x:eats x:b . x:eats rdfs:label "feeds on" .\n')
    lines, _ = merge(kb, "+a|feeds on|eats")
    assert lines == ['x:eats_2 rdfs:label "eats" .', "x:a x:eats x:eats_2 ."]


def test_values_have_their_datatype_or_are_skipped(merge, save):
    kb = save('x:a x:legs 8 ; x:flies false ; x:seen "2020-01-02"^^xsd:date ; x:kg "2"^^x:kg .\n')
    good = ["+b|flies|yes", "+b|seen|2021-02-28", "+b|kg|0.5"]
    lines, skipped = merge(kb, "+c|legs|many", "+c|seen|2021-02-30", "a|kg|2>a|kg|heavy", *good)
    assert lines == [
        "x:b x:flies true .",
        'x:b x:seen "2021-02-28"^^xsd:date .',
        'x:b x:kg "0.5"^^x:kg .',
    ]
    assert [reason.split()[-1] for reason in skipped] == ["kg", "integer", "date"]


def test_a_new_relation_takes_numbers_as_numbers_and_codes_as_text(merge, save):
    lines, _ = merge(save('x:a x:says "hoo" .\n'), "+a|legs|2", "+a|code|007")
    assert lines == ["x:a x:legs 2 .", 'x:a x:code "007" .']


def test_a_regional_language_matches(merge, save):
    kb = save(
        'x:n rdfs:label "bus"@en, "autocarro"@pt-PT, "ônibus"@pt-BR ;\n'
        '  x:has "driver"@en, "condutor"@pt-PT, "motorista"@pt-BR, "rodas"@pt .\n'
    )
    assert read(kb, language="pt-BR") == ["ônibus|has|motorista", "ônibus|has|rodas"]
    assert merge(kb, "+ônibus|has|freio", language="pt-BR") == (['x:n x:has "freio"@pt-BR .'], [])


def test_a_file_without_the_language_is_read_in_its_only_one(save):
    assert read(save('x:a x:is "stor"@sv .')) == ["a|is|stor"]
    with pytest.raises(CkbcError, match=r"fi, sv.*--language"):
        read(save('x:a x:is "stor"@sv, "iso"@fi .'))


def test_only_what_owl_says_of_the_world_is_a_fact(save):
    kb = save("""
        x: a owl:Ontology ; rdfs:comment "Bicycles" .
        x:has a owl:ObjectProperty ; rdfs:domain x:bike .
        x:bike a owl:Class ; owl:deprecated false ; rdfs:subClassOf owl:Thing, x:vehicle,
            [ a owl:Restriction ; owl:onProperty x:has ; owl:allValuesFrom x:part ],
            [ a owl:Restriction ; owl:onProperty x:wheels ; owl:hasValue 2 ] .
    """)
    assert read(kb) == ["bike|subClassOf|vehicle", "bike|wheels|2"]


def test_a_removal_keeps_comments_and_layout(merge, save):
    kb = save(
        "# Birds\n"
        "x:owl x:eats x:vole, x:mouse ;  # at night\n"
        '    x:says "who; #1." ;\n'
        "    x:legs 2 .\n"
        "x:bat x:eats x:moth .  # no bird\n"
    )
    lines, _ = merge(kb, "-owl|eats|vole", "-owl|legs|2", "bat|eats|moth>bat|eats|fly")
    assert lines == [
        "# Birds",
        "x:owl x:eats x:mouse ;  # at night",
        '    x:says "who; #1." .',
        "# no bird",
        "x:bat x:eats x:fly .",
    ]


@pytest.mark.parametrize("suffix", [".ttl", ".nt"])
def test_a_restriction_is_edited_whole(merge, tmp_path, suffix):
    kb = INPUTS / "owl.ttl"
    if suffix == ".nt":
        quads, kb = pyoxigraph.parse(path=kb), tmp_path / "owl.nt"
        pyoxigraph.serialize(quads, kb)
    lines, _ = merge(kb, "wheel|part of|bicycle>wheel|part of|spoke")
    assert read(tmp_path / f"out{suffix}") == ["wheel|part of|spoke"]
    assert "".join(lines).count("onProperty") == 1


@pytest.mark.parametrize(
    ("text", "words", "reason"),
    [
        ("x:a x:r x:b {| x:by x:ann |} .", "-a|r|b", "nested"),
        ('x:c x:r [ rdfs:label "a" ; x:r x:b ] .', "-a|r|b", "nested"),
        ('[ rdfs:label "a" ; x:r x:b ] .', "-a|r|b", "nested"),
        ('[] rdfs:label "a" ; x:r x:b .', "+a|r|c", "without an IRI"),
        ("<../a> x:r x:b .", "+a|r|b2", "@base"),
        ('x:n rdfs:label "A" ; x:r x:b .', "A|r|b>a|r|b", "renaming"),
        (
            "x:a x:r x:b . [] a owl:Axiom ; owl:annotatedSource x:a ; "
            "owl:annotatedProperty x:r ; owl:annotatedTarget x:b .",
            "-a|r|b",
            "annotated",
        ),
    ],
)
def test_what_cannot_be_written_rightly_is_refused(merge, save, text, words, reason):
    lines, (skipped,) = merge(save(f"x:d x:r x:e .\n{text}\n"), words)
    assert not lines
    assert reason in skipped


def test_any_removals_leave_the_other_statements_and_every_comment(save, tmp_path):
    chance = random.Random(0)
    forms = ["x:o.{}", "<o#{}>", "{}", "{}.5", '"a. #{};"@en', "'''\"{}\n]'''", '"{}"^^xsd:int']

    def gap():
        return chance.choice([" ", "\n  ", "\r\n", " # it's, [a] note.\n"])

    def several(make, signs):
        sign = chance.choice(["", gap()]) + chance.choice(signs) + gap()
        return sign.join(make() for _ in range(chance.randint(1, 3)))

    def object_():
        return chance.choice(forms).format(chance.randrange(10**6))

    def sentence():
        pairs = several(lambda: f"x:r{gap()}{several(object_, ',')}", [";", ";;"])
        return f"x:s{gap()}{pairs}{chance.choice(['.', ' .', '; .'])}"

    for _ in range(40):
        kb, out = save(f"x:k x:r [] , x:k .\n{several(sentence, ' ')}"), tmp_path / "out.ttl"
        before = read(kb)
        gone = [one for one in before[1:] if chance.random() < 0.5]
        merge_into(read_kb(kb), [change(f"-{one}") for one in gone], out)
        assert read(out) == [one for one in before if one not in gone]
        assert out.read_text().count("# it's, [a] note.\n") == kb.read_text().count("note")
        out.unlink()


@pytest.mark.parametrize(
    ("name", "opening", "closing"),
    [
        ("kb.ttl", "[ <x:p> ", " ]"),
        ("kb.ttl", "(", ")"),
        ("kb.ttl", "<< <x:s> <x:p> ", " >>"),
        ("kb.ttl", "<<( <x:s> <x:p> ", " )>>"),
        ("kb.nt", "<<( <x:s> <x:p> ", " )>>"),
    ],
)
def test_deep_nesting_is_refused(save, name, opening, closing):
    def nested(depth):
        text = f"<x:/a> <x:/b> <x:/c> .\n<x:s> <x:p> {opening * depth}<x:o>{closing * depth} .\n"
        return save(text, name, "")

    assert "a|b|c" in read(nested(500))
    with pytest.raises(CkbcError, match="nested more than 1,000 deep"):
        read(nested(20_000))


def test_brackets_in_texts_and_comments_are_no_nesting(save):
    long_text = ("[" * 999 + "\n") * 1200  # More than a block of the check.
    kb = save(f'# {"(" * 2000}\nx:a rdfs:label "a", """{long_text}""" ; x:b x:c .')
    assert read(kb) == ["a|b|c"]
