import copy
import random

import pytest
import torch
from transformers import DynamicCache

from ckbc.models.local.key_values import roomy_cache


@pytest.mark.parametrize("seed", range(5))
@torch.inference_mode()
def test_it_holds_what_transformers_cache_does(seed):
    rng, rows, caches = random.Random(seed), 3, [roomy_cache(), DynamicCache()]
    for _ in range(40):
        keys, values = torch.randn(2, rows, 2, rng.choice([1, 1, 5, 60]), 4)
        branches = copy.deepcopy(caches)
        torch.testing.assert_close(*(one.update(keys, values, 0) for one in caches))
        torch.testing.assert_close(*(one.update(values, keys, 0) for one in branches))
        if rng.random() < 0.2:
            kept = torch.tensor(rng.choices(range(rows), k=(rows := rng.randint(1, 4))))
            for one in caches:
                one.reorder_cache(kept)
