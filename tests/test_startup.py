"""What a command or a step sets up in its own process."""

import os
import subprocess
import sys

import pytest

TAKE = "from ckbc.startup import take_process; take_process()"


def printed(code, **variables):
    ours = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    return subprocess.check_output([sys.executable, "-c", code], env=ours | variables, text=True)


def test_no_thread_is_left_to_collect_garbage_during_shutdown():
    count = "import atexit, threading; atexit.register(lambda: print(threading.active_count()))"
    assert printed(f"{count}; {TAKE}") == "1\n"


@pytest.mark.parametrize(
    ("variables", "spins"),
    [({}, "1000"), ({"GOMP_SPINCOUNT": "5"}, "5"), ({"OMP_WAIT_POLICY": "active"}, "None")],
)
def test_waiting_threads_soon_sleep_unless_the_user_says_otherwise(variables, spins):
    code = f"{TAKE}; import os; print(os.environ.get('GOMP_SPINCOUNT'))"
    assert printed(code, **variables).strip() == spins


@pytest.mark.parametrize("module", ["ckbc.cli.main", "ckbc.steps.__main__"])
def test_pytorch_is_not_imported_before_the_process_is_set_up(module):
    assert printed(f"import sys, {module}; print('torch' in sys.modules)") == "False\n"
