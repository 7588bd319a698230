"""Ways to leave out work that cannot change a result."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from typing import Any

import torch
from torch import nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from ckbc.models.local.batches import flat_positions

LIKE_LLAMA = ("llama", "mistral", "qwen2", "qwen3", "gemma", "gemma2", "gemma3_text", "smollm3")
# Below this share of padding, moving the real tokens costs more than the padding does.
_PADDING_WORTH_SKIPPING = 0.08
# The layers that open a feed-forward block. Up to the one that closes it, each token is on its own.
_WIDENING = {
    "bart": (".fc1",),
    "bert": (".intermediate.dense",),
    "gpt2": (".c_fc",),
    "t5": (".wi", ".wi_0", ".wi_1"),
} | dict.fromkeys(LIKE_LLAMA, (".gate_proj", ".up_proj"))
# Up to here, a float32 product is faster with its operands swapped.
_FEW_ROWS = 64
_HAS_AVX512 = torch.cpu.get_capabilities().get("avx512_f", False)


class _Linear(nn.Linear):
    """A float32 layer that picks the CPU's fastest product for inference."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if not input.numel() or torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"):
            return super().forward(input)
        # On an AMD CPU with AVX-512, MKL has half of oneDNN's speed.
        if _HAS_AVX512:
            return torch.ops.mkldnn._linear_pointwise(input, self.weight, self.bias, "none", [], "")
        if input.numel() > _FEW_ROWS * self.in_features:
            return super().forward(input)
        # MKL copies its second operand into the kernel's order, and few rows are less to copy.
        output = (self.weight @ input.reshape(-1, self.in_features).T).T.contiguous()
        if self.bias is not None:
            output += self.bias
        return output.view(*input.shape[:-1], self.out_features)


def streamline(model: Any) -> None:
    """Swap in cheaper forms of the same functions."""
    with_mkl = model.device.type == "cpu" and torch.backends.mkl.is_available()
    for module in list(model.modules()):
        if type(module) is nn.Linear and with_mkl and module.weight.dtype == torch.float32:
            module.__class__ = _Linear
        for name, child in module.named_children():
            if isinstance(child, NewGELUActivation):
                setattr(module, name, nn.GELU(approximate="tanh"))


@contextmanager
def logits_only_at(model: Any, positions: torch.Tensor) -> Iterator[None]:
    """Make the model's logits one row for each of these positions in the flattened batch."""

    def select(_: nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor:
        return inputs[0].flatten(0, 1).index_select(0, positions)[None]

    whole = torch.empty(0)

    def narrow(_: nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor:
        nonlocal whole
        whole = torch.zeros_like(inputs[0])
        return inputs[0].flatten(0, 1).index_select(0, positions)

    def widen(_: nn.Module, __: Any, output: torch.Tensor) -> torch.Tensor:
        return whole.flatten(0, 1).index_copy_(0, positions, output).view_as(whole)

    with ExitStack() as hooks:
        hooks.enter_context(model.get_output_embeddings().register_forward_pre_hook(select))
        # Nothing but the logits reads the last feed-forward block's output.
        if model.config.model_type in LIKE_LLAMA and not torch.is_grad_enabled():
            last = model.get_decoder().layers[-1].mlp
            hooks.enter_context(last.register_forward_pre_hook(narrow))
            hooks.enter_context(last.register_forward_hook(widen))
        yield


@contextmanager
def attending_to_encoded(model: Any) -> Iterator[None]:
    """On a CPU, let BART's decoder attend to the encoder's output without projecting it.

    Its keys and values are a seventh of a prompt's cost. An object has far fewer tokens than its
    prompt, so the same two matrices are applied on the object's side: q(Wx) = (qW)x.
    """
    is_bart = model.config.model_type == "bart" and model.device.type == "cpu"
    layers = [block.encoder_attn for block in model.get_decoder().layers] if is_bart else []
    plain = [
        layer
        for layer in layers
        if {type(layer.k_proj), type(layer.v_proj)} <= {nn.Linear, _Linear}
    ]
    for layer in plain:
        layer.forward = partial(_cross_attention, layer)
    try:
        yield
    finally:
        for layer in plain:
            del layer.forward


def _cross_attention(
    layer: Any,
    hidden_states: torch.Tensor,
    key_value_states: torch.Tensor,
    attention_mask: torch.Tensor | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """Attend to the encoder's output without projecting it.

    The einsum axes are batch, token, head, a head's channel, the model's channel, and source token.
    """
    heads = (layer.num_heads, layer.head_dim)
    to_keys, to_values = (
        linear.weight.unflatten(0, heads) for linear in (layer.k_proj, layer.v_proj)
    )
    queries = layer.q_proj(hidden_states).unflatten(-1, heads) * layer.scaling
    # The keys' bias adds the same to all of a query's scores, and the softmax takes it off.
    queries = torch.einsum("bthc,hcm->bthm", queries, to_keys)
    scores = torch.einsum("bthm,bsm->bhts", queries, key_value_states)
    if attention_mask is not None and attention_mask.dtype == torch.bool:
        scores = scores.masked_fill(~attention_mask, -torch.inf)
    elif attention_mask is not None:
        scores = scores + attention_mask
    weights = nn.functional.dropout(scores.softmax(-1), layer.dropout, layer.training)
    mixed = torch.einsum("bhts,bsm->bthm", weights, key_value_states)
    # After dropout, a query's weights no longer add up to 1.
    bias = torch.einsum("bht,hc->bthc", weights.sum(-1), layer.v_proj.bias.view(heads))
    values = torch.einsum("bthm,hcm->bthc", mixed, to_values) + bias
    return layer.out_proj(values.flatten(2)), None


@contextmanager
def skipping_padding(model: Any, *masks: torch.Tensor) -> Iterator[None]:
    """On a CPU, apply linear layers to real tokens only; padding gets zeros, which nothing reads.

    A layer's input is matched to a mask by its shape, so masks of one shape count together.
    """
    by_shape: dict[tuple[int, ...], torch.Tensor] = {}
    for mask in masks:
        by_shape[mask.shape] = by_shape.get(mask.shape, mask) | mask
    positions = {
        shape: flat_positions(mask)
        for shape, mask in by_shape.items()
        if mask.float().mean() < 1 - _PADDING_WORTH_SKIPPING
    }
    shape: tuple[int, ...] = ()
    widening: set[nn.Module] = set()
    in_feed_forward = False

    @lru_cache(maxsize=0 if torch.is_grad_enabled() else 1)  # Several layers read one input.
    def real_tokens(padded: torch.Tensor) -> torch.Tensor:
        return padded.flatten(0, 1).index_select(0, positions[padded.shape[:-1]])

    def gather(_: nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor | None:
        nonlocal shape
        if in_feed_forward and inputs[0].dim() == 2:
            return None
        shape = inputs[0].shape[:-1]
        if shape not in positions:
            return None
        return real_tokens(inputs[0])

    def scatter(layer: nn.Module, _: Any, output: torch.Tensor) -> torch.Tensor | None:
        nonlocal in_feed_forward
        in_feed_forward = shape in positions and layer in widening
        if in_feed_forward or shape not in positions:
            return None
        whole = output.new_zeros(shape[0] * shape[1], output.shape[-1])
        return whole.index_copy_(0, positions[shape], output).view(*shape, -1)

    with ExitStack() as hooks:
        if positions and model.device.type == "cpu":
            head = model.get_output_embeddings()
            for name, layer in _linear_layers(model):
                if layer is not head:
                    hooks.enter_context(layer.register_forward_pre_hook(gather))
                    hooks.enter_context(layer.register_forward_hook(scatter))
                    if name.endswith(_WIDENING.get(model.config.model_type, ())):
                        widening.add(layer)
        yield


def _linear_layers(module: nn.Module, name: str = "") -> Iterator[tuple[str, nn.Module]]:
    """Yield the linear layers, each whole with its adapter so that the two share packed tokens."""
    if isinstance(module, nn.Linear | Conv1D) or hasattr(module, "base_layer"):
        yield name, module
        return
    for child_name, child in module.named_children():
        yield from _linear_layers(child, f"{name}.{child_name}")
