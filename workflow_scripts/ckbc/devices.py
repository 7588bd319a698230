"""Choosing the device, sharing a machine's GPUs among jobs, and setting up a process."""

import ctypes
import logging
import os
import platform
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import torch
from filelock import FileLock, Timeout

from ckbc.config.settings import Device, Hardware, Precision
from ckbc.errors import LOADING, CkbcError, within_gpu_memory
from ckbc.startup import owns_process

log = logging.getLogger(__name__)

_OLDEST_DRIVER = {"12": 525, "13": 580}
"""The oldest NVIDIA driver that each major version of CUDA runs on."""
_BLACKWELL = 10
"""The compute capability from which the build for CUDA 12.6 has no code."""
_OLDER_BUILD = (
    "install the build for CUDA 12.6: `pip install "
    f"torch=={torch.__version__.partition('+')[0]}+cu126 "
    "--extra-index-url https://download.pytorch.org/whl/cu126`."
)


def choose_device(device: Device, insist: bool = False) -> str:
    """Return PyTorch's name for the GPU, if one is wanted and works, or else `cpu`.

    Under `cuda`, a card that cannot be used is an error. With `insist`, so is having none.
    """
    if owns_process.is_set():
        prepare_process()
    if device == "cpu":
        return "cpu"
    fault = gpu_fault()
    if not fault and torch.cuda.is_available():
        return f"cuda:{torch.cuda.current_device()}"
    if device == "cuda" and (fault or insist):
        cause = fault or "PyTorch finds no GPU here. Run where there is one."
        raise CkbcError(f"The device is `cuda`, but {cause} Or set the device to `cpu`.")
    if device == "cuda" or fault:
        log.warning(f"This runs on the CPU, since {fault or 'PyTorch finds no GPU here.'}")
    return "cpu"


def gpu_fault() -> str | None:
    """Return why PyTorch cannot use this machine's NVIDIA card, with the remedy, or else None."""
    if torch.cuda.is_available():
        architectures = str(torch.cuda.get_arch_list())
        built = [int(number) for number in re.findall(r"sm_(\d+)", architectures)]
        major, minor = torch.cuda.get_device_capability()
        if built and 10 * major + minor < min(built):
            return (
                f"PyTorch {torch.__version__} has no code for a card as old as this "
                f"{torch.cuda.get_device_name()} (sm_{major}{minor}). Take a newer card, or "
                f"{_OLDER_BUILD}"
            )
        # The driver can compile `compute_` code for a newer card.
        if built and major > max(built) // 10 and "compute_" not in architectures:
            return (
                f"PyTorch {torch.__version__} has no code for a card as new as this "
                f"{torch.cuda.get_device_name()} (sm_{major}{minor}). Install a build for a later "
                "CUDA: https://pytorch.org/get-started/locally/ has the command."
            )
        return None
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if is_hidden or not (driver := _from_driver("driver_version", r"\d+\.[\d.]+")):
        return None
    if not torch.version.cuda:
        return (
            f"PyTorch {torch.__version__} is built without CUDA, and cannot use the GPU here. "
            "Install a CUDA build: https://pytorch.org/get-started/locally/ has the command."
        )
    needed = _OLDEST_DRIVER.get(torch.version.cuda.partition(".")[0], 0)
    if (installed := int(driver.partition(".")[0])) < needed:
        capability = int(_from_driver("compute_cap", r"\d\d?(?=\.)") or 0)
        older_works = installed >= _OLDEST_DRIVER["12"] and capability < _BLACKWELL
        return (
            f"PyTorch {torch.__version__} needs NVIDIA's driver {needed} or later, and this "
            f"machine has {driver}. Update the driver"
            + (f", or {_OLDER_BUILD}" if older_works else ".")
        )
    return (
        f"PyTorch cannot start CUDA, though NVIDIA's driver {driver} lists a card. "
        "`python -c 'import torch; torch.cuda.init()'` says why."
    )


def _from_driver(field: str, pattern: str) -> str | None:
    """Return what NVIDIA's driver says of the first card, if it has the form of `pattern`."""
    query = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, timeout=60).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.match(pattern, answer)
    return found[0] if found else None


def free_bytes(device: str) -> int:
    """Return the memory that a model could take on the device."""
    if device == "cpu":
        return psutil.virtual_memory().available
    unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + unused


@contextmanager
def claim_device(hardware: Hardware, insist: bool = False) -> Iterator[str]:
    """Yield a device as `choose_device` does, but spread concurrent jobs over the visible GPUs."""
    device = choose_device(hardware.device, insist)
    if device == "cpu":
        yield device
        return
    cards = [
        str(torch.cuda.get_device_properties(card).uuid)
        for card in range(torch.cuda.device_count())
    ]
    locks = Path(tempfile.gettempdir(), f"ckbc-gpus-{os.getuid()}")
    with claim_card(cards, hardware.runs_per_gpu, locks) as card, within_gpu_memory():
        torch.cuda.set_device(card)
        yield f"cuda:{card}"


@contextmanager
def claim_card(cards: list[str], runs_per_card: int, locks: Path) -> Iterator[int]:
    """Hold a place on a card, waiting for one if need be. A killed job's place frees itself."""
    locks.mkdir(exist_ok=True)
    places = [(place, card) for place in range(runs_per_card) for card in range(len(cards))]
    waiting = False
    with ExitStack() as held:
        while True:
            for place, card in places:
                try:
                    held.enter_context(FileLock(locks / f"{cards[card]}.{place}", timeout=0))
                except Timeout:
                    continue
                yield card
                return
            if not waiting:
                log.info("Waiting for a free GPU; `runs_per_gpu` lets several jobs share one.")
            waiting = True
            time.sleep(1)


def has_bfloat16(device: str) -> bool:
    """Return whether the device has native bfloat16. Emulated, it is slower than float32."""
    if device != "cpu":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def has_avx2(device: str) -> bool:
    """Return whether the device is a CPU on which PyTorch's oneDNN has fast matrix products."""
    return device == "cpu" and bool(torch.cpu.get_capabilities().get("avx2"))


def resolved(precision: Precision, device: str) -> str:
    """Return the name of the number type that a precision setting means on this device."""
    if precision == "int8" and not has_avx2(device):
        raise CkbcError("The precision `int8` is for an x86 CPU with AVX2. Set it to `fastest`.")
    if precision not in ("auto", "fastest"):
        return precision
    has_amx = torch.cpu.get_capabilities().get("amx_bf16")  # With it, bfloat16 is as fast as int8.
    if precision == "fastest" and has_avx2(device) and not has_amx:
        return "int8"
    return "bfloat16" if has_bfloat16(device) else "float32"


def cpu_product_rate(precision: str = "float32") -> float:
    """Measure the operations a second in matrix products, with the current threads and load.

    It is the best of several samples: a lasting load slows them all, and a passing one does not.
    """
    return max(_sampled_product_rate(getattr(torch, precision)) for _ in range(5))


def _sampled_product_rate(dtype: torch.dtype) -> float:
    matrix, products = torch.ones(768, 768, dtype=dtype), 0
    start = time.perf_counter()
    while (seconds := time.perf_counter() - start) < 0.08:
        matrix @ matrix
        products += 1
    return products * 2 * 768**3 / seconds


@contextmanager
def own_random_state(device: str = "cpu") -> Iterator[None]:
    """Leave PyTorch's global random state as it was found. Threads take turns with it."""
    with LOADING, torch.random.fork_rng([] if device == "cpu" else [torch.device(device)]):
        yield


@contextmanager
def with_gradients() -> Iterator[None]:
    """Undo a caller's `no_grad` or `inference_mode`, for the length of a training.

    If that runs out of a GPU's memory, the error says what to do.
    """
    with torch.inference_mode(False), torch.enable_grad(), within_gpu_memory():
        yield


def describe(device: str) -> dict[str, object]:
    """Return the facts that a record stores about the device."""
    if device != "cpu":
        return {
            "device": torch.cuda.get_device_name(device),
            "peak_gpu_memory_mb": round(torch.cuda.max_memory_allocated(device) / 1e6),
        }
    return {"device": f"cpu ({platform.machine()})", "threads": torch.get_num_threads()}


def prepare_process() -> None:
    """Set up a process that ckbc has to itself."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    # cuDNN's attention plans anew for each shape of a batch, which takes longer than it saves.
    torch.backends.cuda.enable_cudnn_sdp(False)
    # oneDNN keeps a kernel for each of the last 1,024 shapes. Our batches' shapes seldom repeat,
    # and in bfloat16 those kernels double a training's memory.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "1")
    if platform.libc_ver()[0] == "glibc":
        # glibc hands every large tensor back to the kernel, and the next step pays a page fault
        # for each 4 kB of it. Keep freed memory instead.
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, -1)
        libc.mallopt(mmap_max, 0)
