"""Loaded into every Python that a test's workflow starts; it acts only in the steps.

HOLDS names a folder. A step that logs the text of a `*.armed` file there writes its process id
to `*.held` and waits for a signal, so a test can strike at an exact point, once.
CONNECTIONS names a file, which gets the name of each step that looks up or connects to a host.
WARM names the socket of a running warm.py.
"""

import logging
import os
import sys
import time
from itertools import pairwise
from pathlib import Path


class Hold(logging.Filter):
    def filter(self, record):
        for armed in Path(os.environ["HOLDS"]).glob("*.armed"):
            step, _, text = armed.read_text().partition(":")
            if step == STEP and text in record.getMessage():
                armed.write_text(str(os.getpid()))
                armed.rename(armed.with_suffix(".held"))
                while True:
                    time.sleep(0.1)
        return False


def note_connection(event, _):
    if event in ("socket.connect", "socket.getaddrinfo"):
        with Path(os.environ["CONNECTIONS"]).open("a") as file:
            print(STEP, file=file)


STEP = dict(pairwise(sys.orig_argv)).get("ckbc.steps")
if STEP and "HOLDS" in os.environ:
    handler = logging.Handler()
    handler.addFilter(Hold())
    logging.getLogger("ckbc").addHandler(handler)
if STEP and "CONNECTIONS" in os.environ:
    sys.addaudithook(note_connection)
if STEP and "WARM" in os.environ:
    import warm

    warm.hand_over(os.environ["WARM"])
