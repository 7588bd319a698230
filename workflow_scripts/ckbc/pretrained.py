"""Pretrained models, from the Hugging Face hub or a folder, pinned to what was really used."""

import hashlib
import logging
import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Final, Literal

from ckbc.config.settings import RetrieverKind, Settings
from ckbc.errors import CkbcError, first_line
from ckbc.files import sha256

log = logging.getLogger(__name__)

_WITHOUT_WEIGHTS = ["*.json", "*.txt", "*.model", "*.spm"]
_CHAT_TEMPLATE = "chat_template.jinja"
# The same weights again: for other runtimes, in their makers' own layout, or in another precision.
_OTHER_COPIES = [
    *("onnx/*", "openvino/*", "coreml/*", "metal/*", "original/*", "consolidated*"),
    *("*.fp16*", "*.fp32*", "*.bf16*"),
]
# Old checkpoints, DPR's among them, have only the second kind, which transformers reads with
# torch's `weights_only` loader.
_WEIGHTS = ["*.safetensors", "*pytorch_model*.bin"]
_FOLDER_REVISION = "sha256:"
ON_A_SERVER = "@server"
DPR_ENCODING: Final = 2
# Left to itself, transformers downloads compiled kernels from the hub and runs them.
NO_REMOTE_CODE = {"use_kernels": False, "trust_remote_code": False}


class Pretrained(Settings):
    name: str
    revision: str
    """A commit on the hub, or a checksum of a folder's files. A server's model has none."""

    @property
    def is_served(self) -> bool:
        return self.revision == ON_A_SERVER

    @property
    def is_folder(self) -> bool:
        return self.revision.startswith(_FOLDER_REVISION)

    def absolute(self) -> "Pretrained":
        """Return a copy that finds the model from any working folder."""
        name = str(Path(self.name).resolve()) if self.is_folder else self.name
        return self.model_copy(update={"name": name})

    def folder(self) -> Path:
        """Return the folder of the model's files. Once `fetch` has run this needs no network."""
        if self.is_served:
            raise CkbcError(
                f"{self.name} is a server's model, and cannot be trained. Name another."
            )
        if not self.is_folder:
            try:
                return _snapshot(self.name, self.revision, local_files_only=True)
            except CkbcError as error:
                if os.environ.get("HF_HUB_OFFLINE") == "1":
                    raise CkbcError(
                        f"The model {self.name!r} is not in the hub's cache, and this process is "
                        "offline. Point HF_HOME at the cache that has it, or run "
                        f"`hf download {self.name} --revision {self.revision}` with a network."
                    ) from error
                return _snapshot(self.name, self.revision, local_files_only=False)
        if not Path(self.name).is_dir():
            raise CkbcError(f"The model folder {self.name} is gone. Put it back, or name another.")
        return Path(self.name)


class Retriever(Settings):
    """A pinned retriever. A sentence-transformers model is both of its encoders."""

    kind: RetrieverKind
    query_encoder: Pretrained
    case_encoder: Pretrained
    query_prompt: str | None = None
    case_prompt: str | None = None
    encoding: Literal[1, 2] = 1
    """Whether DPR reads a pair of texts (1) or one text (2), as the stored vectors were made."""

    def absolute(self) -> "Retriever":
        roles = ("query_encoder", "case_encoder")
        return self.model_copy(update={role: getattr(self, role).absolute() for role in roles})


def fetch(source: str) -> Pretrained:
    """Download and pin a model, given as a folder, a hub name or `name@revision`."""
    if source.endswith(ON_A_SERVER):
        return Pretrained(name=source.removesuffix(ON_A_SERVER), revision=ON_A_SERVER)
    folder = Path(source).expanduser()
    if folder.is_dir():
        files = sorted(path for path in folder.rglob("*") if _is_model_file(path))
        digest = hashlib.sha256("".join(map(sha256, files)).encode()).hexdigest()
        return Pretrained(name=str(folder), revision=_FOLDER_REVISION + digest)
    name, _, revision = source.partition("@")
    log.info(f"Fetching {name} from the Hugging Face hub, unless it is in the cache")
    return Pretrained(name=name, revision=_snapshot(name, revision or None, False).name)


def fetch_retriever(
    kind: RetrieverKind,
    name: str,
    case_encoder: str | None,
    query_prompt: str | None = None,
    case_prompt: str | None = None,
    encoding: Literal[1, 2] | None = None,
) -> Retriever:
    for_queries = fetch(name)
    return Retriever(
        kind=kind,
        query_encoder=for_queries,
        case_encoder=fetch(case_encoder) if case_encoder else for_queries,
        query_prompt=query_prompt,
        case_prompt=case_prompt,
        encoding=encoding or (DPR_ENCODING if kind == "dpr" else 1),
    )


def announce_downloads(*sources: str) -> None:
    sizes = {source: bytes_to_download(source) / 1e9 for source in sources}
    if listed := ", and ".join(f"{name}, {gb:.1f} GB" for name, gb in sizes.items() if gb):
        log.warning(f"This downloads, once: {listed}.")


def bytes_to_download(source: str) -> int:
    """Return the download's size: 0 if the model is local or the hub fails (`fetch` says why)."""
    from huggingface_hub import snapshot_download

    name, _, revision = source.partition("@")
    if source.endswith(ON_A_SERVER) or Path(source).expanduser().is_dir():
        return 0
    with suppress(CkbcError):
        _snapshot(name, revision or None, local_files_only=True)
        return 0
    with suppress(Exception):
        files = snapshot_download(
            name,
            revision=revision or None,
            allow_patterns=[*_WITHOUT_WEIGHTS, _CHAT_TEMPLATE, _WEIGHTS[0]],
            ignore_patterns=_OTHER_COPIES,
            dry_run=True,
        )
        return sum(file.file_size or 0 for file in files if file.will_download)
    return 0


def load_whole(model_class: Any, folder: Path, unused: str | None = None, **options: Any) -> Any:
    """Load a model with `from_pretrained`, but refuse missing weights and do not make them up.

    Weights whose names start with `unused` may be missing.
    """
    model, report = model_class.from_pretrained(
        folder, output_loading_info=True, **NO_REMOTE_CODE, **options
    )
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused or ())):
        raise CkbcError(
            f"The model in {folder} is not a {type(model).__name__}: it lacks {len(missing)} of "
            f"its weights, such as {missing[0]}. Name a model of that kind."
        )
    return model


def _is_model_file(path: Path) -> bool:
    return path.is_file() and any(map(path.match, _WITHOUT_WEIGHTS + _WEIGHTS))


def _snapshot(name: str, revision: str | None, local_files_only: bool) -> Path:
    for weights in _WEIGHTS:
        try:
            downloaded = _download(name, revision, weights, local_files_only)
        # The hub's errors, and those of the HTTP client under it, share no base class.
        except Exception as error:
            raise CkbcError(
                f"Cannot find the model {name!r}: it is no folder here, and the Hugging Face hub "
                f"did not supply it ({first_line(error)}). Check the name and the network, log in "
                "with `hf auth login` if the model is private, or name a folder that holds it."
            ) from error
        if any(downloaded.glob(weights)):
            return downloaded
    raise CkbcError(f"The model {name!r} has no PyTorch weights. Name one that has.")


def _download(name: str, revision: str | None, weights: str, local_files_only: bool) -> Path:
    from huggingface_hub import snapshot_download

    download = partial(
        snapshot_download,
        name,
        revision=revision,
        ignore_patterns=_OTHER_COPIES,
        local_files_only=local_files_only,
    )
    # Without a network, a cached model that lacks only its chat template still serves for the rest.
    with suppress(FileNotFoundError):
        return Path(download(allow_patterns=[*_WITHOUT_WEIGHTS, _CHAT_TEMPLATE, weights]))
    return Path(download(allow_patterns=[*_WITHOUT_WEIGHTS, weights]))
