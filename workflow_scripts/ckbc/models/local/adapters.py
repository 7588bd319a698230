"""Small trained parts beside a frozen model, through PEFT."""

from pathlib import Path
from typing import Any, Self

import torch


class Prefix:
    """Trained keys and values, which a causal model attends to before any text.

    PEFT's own `forward` discards a cache that it is given. So we call the model itself, and start
    its cache with `key_values`.
    """

    def __init__(self, peft_model: Any) -> None:
        self.peft_model = peft_model
        self.length: int = peft_model.active_peft_config.num_virtual_tokens
        self.module: torch.nn.Module = peft_model.prompt_encoder

    @classmethod
    @torch.no_grad()
    def from_text(cls, model: Any, tokenizer: Any, text: str, length: int) -> Self:
        """Start a prefix as the keys and values of the text, cut or repeated to `length` tokens."""
        import peft

        tokens = tokenizer(" ".join([text] * length), verbose=False)["input_ids"][:length]
        cache = model(torch.tensor([tokens], device=model.device), use_cache=True).cache
        config = peft.PrefixTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=length)
        peft_model = peft.get_peft_model(model, config)
        peft.initialize_kv_prefix_from_past_key_values(peft_model, past_key_values=cache)
        return cls(peft_model)

    @classmethod
    def load(cls, model: Any, folder: Path) -> Self:
        return cls(_with_adapters(model, folder))

    def save(self, folder: Path) -> None:
        self.peft_model.save_pretrained(folder, save_embedding_layers=False)

    def key_values(self, rows: int) -> Any:
        return self.peft_model.get_prompt(rows)


class LowRank:
    """LoRA: a trained matrix of low rank beside each frozen linear layer.

    PEFT changes the model in place. The two are never merged, since rounding their sum to bfloat16
    would lose much of what was learned.
    """

    def __init__(self, peft_model: Any) -> None:
        self._peft_model = peft_model

    @classmethod
    def added_to(cls, model: Any, rank: int, seed: int) -> Self:
        import peft

        torch.default_generator.manual_seed(seed)
        config = peft.LoraConfig(
            r=rank,
            lora_alpha=2 * rank,
            target_modules="all-linear",
            fan_in_fan_out=model.config.model_type == "gpt2",
        )
        return cls(peft.get_peft_model(model, config))

    @classmethod
    def load(cls, model: Any, folder: Path) -> Self:
        return cls(_with_adapters(model, folder))

    def save(self, folder: Path) -> None:
        self._peft_model.save_pretrained(folder, save_embedding_layers=False)
        (folder / "README.md").unlink(missing_ok=True)  # PEFT's empty model card.


def _with_adapters(model: Any, folder: Path) -> Any:
    import peft

    # PEFT would read them onto any GPU. From the CPU, it copies them to where the model is.
    return peft.PeftModel.from_pretrained(model, folder, local_files_only=True, torch_device="cpu")
