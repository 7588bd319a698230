"""Starting and ending a process that ckbc has to itself, quickly."""

import atexit
import gc
import threading

_STARTING_SECONDS = 10


def put_off_collecting_garbage() -> None:
    """Importing PyTorch and transformers makes a million objects that never die. Python would go
    through them again and again, and once more at exit, for a quarter of a short run's time."""
    gc.disable()
    timer = threading.Timer(_STARTING_SECONDS, gc.enable)
    timer.daemon = True
    timer.start()
    atexit.register(gc.freeze)
