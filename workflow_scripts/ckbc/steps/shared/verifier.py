"""Opening the verifier, with the model revision that the workflow has fetched."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from ckbc.config.settings import Hardware, Server, VerifySettings
from ckbc.devices import resolved
from ckbc.files import read_json
from ckbc.kb.triples import Triple
from ckbc.kb.wording import Wording
from ckbc.models import Runtime, load
from ckbc.pipeline.verify import Verifier
from ckbc.pretrained import Pretrained


def pinned_verifier(
    pin: Path,
    wording: Wording,
    kb: Iterable[Triple],
    settings: VerifySettings,
    server: Server | None,
    cache: Path,
    hardware: Hardware,
    device: str,
) -> tuple[Verifier, dict[str, Any]]:
    """Return a verifier for a pinned model, and what a record says of that model."""
    pretrained = Pretrained(**read_json(pin))
    runtime = Runtime(device, hardware.inference_batch_size, server)
    open_model = partial(load, pretrained, runtime, settings.precision)
    precision = None if pretrained.is_served else resolved(settings.precision, device)
    facts = {"pretrained": pretrained.model_dump(), "precision": precision}
    return Verifier(open_model, pretrained, wording, settings, cache, kb), facts
