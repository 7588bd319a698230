"""The rehearsal's models take the real data's longest texts."""

import runpy

import pytest

from ckbc.models import random_models
from ckbc.models.interface import Prompt
from ckbc.models.local.model import LocalModel

# In capitals, which the small vocabulary spells a letter at a time.
LONGEST_TRIPLE = "Q" * (116 + 138)  # ConceptNet's longest subject and longest object
LONGEST_OBJECT = "Q" * 175  # of ATOMIC


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rehearsal")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.argv", ["random_models", str(folder)])
        runpy.run_path(random_models.__file__, run_name="__main__")
    return folder


@pytest.mark.parametrize("name", ["bart", "gpt2", "llama"])
def test_a_generator_has_room_for_five_long_cases_and_a_long_object(folder, name):
    prompt = Prompt(" ".join([LONGEST_TRIPLE] * 5), LONGEST_TRIPLE)
    (loss,) = LocalModel(folder / name, "cpu", 1).score([prompt], [[LONGEST_OBJECT]])
    assert loss.tokens >= len(LONGEST_OBJECT)
