"""A process with the slow imports done, which runs each step that is handed to it in a fork.

Importing PyTorch takes longer than all that a step does with a tiny model. ckbc itself is imported
anew in each fork. The tests of signals and kills use no such shortcut.
"""

import json
import os
import socket
import sys


def hand_over(address):
    """In the step's own process: have it run, and exit with its status."""
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], [0, 1, 2])
        job = {"argv": sys.orig_argv, "cwd": os.path.realpath("."), "environ": dict(os.environ)}
        server.sendall(json.dumps(job).encode() + b"\n")
        os._exit((server.recv(1) or b"\1")[0])


def serve(address):
    import gc
    import signal

    import matplotlib.figure  # noqa: F401
    import nltk  # noqa: F401
    import peft  # noqa: F401
    import pyarrow.parquet  # noqa: F401
    import pydantic.main  # noqa: F401
    import sacrebleu  # noqa: F401
    import sentence_transformers  # noqa: F401
    import torch._dynamo  # noqa: F401
    from transformers import BartModel, BertModel, GPT2Model, LlamaModel  # noqa: F401

    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        print("ready", flush=True)
        while True:
            with listener.accept()[0] as client:
                if os.fork() == 0:
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    client.sendall(bytes([_run(client)]))
                    os._exit(0)


def _run(client):
    import runpy

    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
    job = json.loads(client.makefile().readline())
    os.chdir(job["cwd"])
    os.environ.update(job["environ"])
    sys.path[:0] = os.environ["PYTHONPATH"].split(os.pathsep)
    sys.argv = job["argv"][job["argv"].index("-m") + 1 :]
    try:
        runpy.run_module(sys.argv[0], run_name="__main__")
    except SystemExit as stop:
        return stop.code
    return 0


if __name__ == "__main__":
    serve(sys.argv[1])
