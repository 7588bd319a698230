import pytest

from ckbc.kb.english import restates, spelling_key
from ckbc.kb.triples import Triple

SAME = """savannah/savanna colour/color fibre/fiber centres/center Mammal/mammals MAMMAL/mammal
berries/berry cookies/cookie boxes/box peaches/peach tomatoes/tomato horses/horse shoes/shoe
pies/pie TRUE/true No/no café/cafe travelling/traveling haemoglobin/hemoglobin"""
DIFFERENT = """timbre/timber Co/CO Mg/mg mW/MW US/us AIDS/aid rosé/rose año/ano バス/ハス काम/कम
Sarah/Sara news/new goods/good physics/physic Marie/Mary bathe/bath toe/to refilled/refiled
Maße/Masse m²/m2 C♯/C we're/were 1:2/1-2 ★★/★★★ mourning/morning poetry/petry 1990s/1990"""


@pytest.mark.parametrize("pair", SAME.split())
def test_spellings_of_one_word_share_a_key(pair):
    one, other = pair.split("/")
    assert spelling_key(one) == spelling_key(other)


@pytest.mark.parametrize("inflections", [True, False])
@pytest.mark.parametrize("pair", [*DIFFERENT.split(), "A major/major"])
def test_different_words_do_not(pair, inflections):
    one, other = pair.split("/")
    assert spelling_key(one, inflections) != spelling_key(other, inflections)


@pytest.mark.parametrize(
    ("triple", "expected"),
    [
        ("Luxembourg|has_capital|Luxembourg", False),
        ("San Marino|capital|san marino", False),
        ("organ|part_of|organism", False),
        ("university|part_of|universe", False),
        ("hop|causes|hope", False),
        ("whisk|UsedFor|a whisk", True),
        ("whisk|used_for|whisk", True),
        ("Whisk|UsedFor|Whisk", True),
        ("Drink|used_for|drinking", True),
        ("drink|UsedFor|drinking", True),
        ("run|UsedFor|running", True),
        ("bake|UsedFor|baked", True),
        ("berry|IsA|berries", True),
        ("PersonX calls PersonY|xWant|PersonX calls PersonY", True),
    ],
)
def test_restating(triple, expected):
    assert restates(Triple(*triple.split("|"))) is expected
