"""A streamlined layer gives what a plain one does, whichever product the CPU picks."""

import pytest
import torch

from ckbc.models.local import shortcuts

pytestmark = pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="needs an x86 CPU")


@pytest.mark.parametrize("has_avx512", [False, True])
@pytest.mark.parametrize("shape", [(0,), (3,), (2, 5), (4, 50)])
@pytest.mark.parametrize("bias", [False, True])
def test_a_linear_layer_is_the_same_function(monkeypatch, has_avx512, shape, bias):
    monkeypatch.setattr(shortcuts, "_HAS_AVX512", has_avx512)
    torch.manual_seed(0)
    layer, rows = shortcuts._Linear(24, 10, bias), torch.randn(*shape, 48)[..., ::2]
    with torch.no_grad():
        torch.testing.assert_close(layer(rows), torch.nn.Linear.forward(layer, rows))
