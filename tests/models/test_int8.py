"""Layers in 8 bits give nearly what they gave, by either of oneDNN's two kernels."""

import copy

import pytest
import torch
import transformers as hf

from ckbc.devices import has_avx2
from ckbc.models.local import int8
from ckbc.models.local.adapters import LowRank

pytestmark = pytest.mark.skipif(not has_avx2("cpu"), reason="int8 needs an x86 CPU with AVX2")


@pytest.fixture(autouse=True, params=[False, True], ids=["product", "convolution"])
def kernel(request, monkeypatch):
    monkeypatch.setattr(int8, "_by_convolution", lambda: request.param)
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def test_a_few_huge_channels_do_not_spoil_a_product():
    model = torch.nn.Sequential(torch.nn.Linear(512, 96), torch.nn.Linear(96, 8))
    rows = torch.randn(2, 5, 512)
    rows[..., [3, 200]] *= 100
    exact = model(rows)
    int8.quantise(model)
    assert [type(layer) for layer in model] == [int8.Int8Linear, torch.nn.Linear]
    assert 0 < (model(rows) - exact).std() < 0.03 * exact.std()


def test_layers_share_the_rounding_of_one_input_only():
    layers = torch.nn.ModuleList(torch.nn.Linear(512, 16) for _ in range(2))
    alone, inputs = list(map(int8.Int8Linear, layers)), list(torch.randn(2, 3, 512))
    int8.quantise(layers)
    for layer, rows in [(0, 0), (1, 0), (1, 1), (0, 0)]:
        assert torch.equal(layers[layer](inputs[rows]), alone[layer](inputs[rows]))


@pytest.mark.parametrize("count", [0, 1, 2, 7, 200])
def test_a_row_does_not_depend_on_its_batch(count):
    layer, rows = int8.Int8Linear(torch.nn.Linear(576, 50)), torch.randn(300, 576)
    torch.testing.assert_close(layer(rows[:count]), layer(rows)[:count], atol=2e-3, rtol=0)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_integers_do_not_overflow(sign):
    # One channel alone is rotated to the same size in all of them.
    layer, row = torch.nn.Linear(512, 16, bias=False), torch.eye(1, 512)
    layer.weight.copy_(sign * row)
    torch.testing.assert_close(int8.Int8Linear(layer)(row), layer(row))


@pytest.mark.parametrize("fault", [None, "cut", "changed", "empty", "no folder"])
def test_cached_weights_give_the_same_and_damaged_ones_are_rounded_again(tmp_path, fault):
    first, rows = torch.nn.Sequential(torch.nn.Linear(512, 16)), torch.randn(3, 512)
    second = copy.deepcopy(first)
    int8.quantise(first, tmp_path)
    [file] = tmp_path.iterdir()
    whole = file.read_bytes()
    changed = whole[:999] + bytes([whole[999] ^ 64]) + whole[1000:]
    file.write_bytes({"cut": whole[:999], "changed": changed, "empty": b""}.get(fault, whole))
    if not fault:
        second[0].weight.zero_()
    int8.quantise(second, file / "below" if fault == "no folder" else tmp_path)
    assert torch.equal(first(rows), second(rows))


@pytest.mark.parametrize("width, outputs", [(512, 1), (576, 50), (544, 1001), (1024, 128)])
def test_cached_layers_of_any_shape_are_found_again_and_keep_their_own_weights(
    tmp_path, width, outputs
):
    def layers():
        return torch.nn.ModuleList(torch.nn.Linear(width, outputs, bias=False) for _ in range(3))

    first, rows = layers(), torch.randn(5, width)
    uncached, others = copy.deepcopy(first), [layers() for _ in range(3)]
    int8.quantise(uncached)
    for model in [first, *others]:
        int8.quantise(model, tmp_path)
        assert all(torch.equal(a(rows), b(rows)) for a, b in zip(model, uncached, strict=True))
    assert len(list(tmp_path.iterdir())) == 3


def test_weights_that_another_cpu_packed_in_another_order_are_not_read(tmp_path, monkeypatch):
    first, rows = torch.nn.Sequential(torch.nn.Linear(512, 64)), torch.randn(3, 512)
    second, uncached, packed = copy.deepcopy(first), copy.deepcopy(first), int8._packed
    with monkeypatch.context() as other_cpu:
        other_cpu.setattr(int8, "_packed", lambda values, scales: packed(values.flip(1), scales))
        int8.quantise(first, tmp_path)
    int8.quantise(second, tmp_path)
    int8.quantise(uncached)
    assert torch.equal(second(rows), uncached(rows))
    assert len(list(tmp_path.iterdir())) == 2


def test_adapters_that_were_trained_unrounded_act_on_rounded_layers(tmp_path):
    config = hf.LlamaConfig(
        vocab_size=50, hidden_size=512, intermediate_size=512, num_hidden_layers=1
    )
    tuned, rounded = (hf.LlamaForCausalLM(config).eval() for _ in range(2))
    rounded.load_state_dict(tuned.state_dict())
    tokens = torch.arange(20)[None]
    before = tuned(tokens).logits
    adapters = LowRank.added_to(tuned, rank=4, seed=0)
    for name, weights in tuned.named_parameters():
        if "lora_B" in name:
            weights.normal_(std=0.1)
    adapters.save(tmp_path)
    after = tuned(tokens).logits

    int8.quantise(rounded)
    LowRank.load(rounded, tmp_path)
    assert 0 < (rounded(tokens).logits - after).std() < 0.1 * (after - before).std()
