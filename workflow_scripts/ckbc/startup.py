"""Setting up a process that ckbc has to itself: a command's or a step's, and never a caller's."""

import atexit
import gc
import os
import threading

_STARTING_SECONDS = 10
owns_process = threading.Event()
"""Once it is set, `devices.choose_device` sets up PyTorch and the allocator for the process."""


def take_process() -> None:
    """Declare that the process is ckbc's. Call it before PyTorch is imported."""
    owns_process.set()
    # PyTorch's threads spin while they wait for one another. If another program has one of their
    # cores, the usual 300,000 spins starve the very thread that they are waiting for.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    _defer_gc()


def _defer_gc() -> None:
    # Importing PyTorch and transformers makes a million objects that never die. Python would go
    # through them again and again, and once more at exit, for a quarter of a short run's time.
    gc.disable()
    timer = threading.Timer(_STARTING_SECONDS, gc.enable)
    timer.daemon = True
    timer.start()
    atexit.register(gc.freeze)
    # A collection in the timer's thread during shutdown would abort the process.
    atexit.register(timer.join)
    atexit.register(timer.cancel)
