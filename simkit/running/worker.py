"""What runs in a worker process. It must not import JAX before `prepare` has run."""

import functools
import os
import pickle
import signal
import sys
from typing import Any

# Lets XLA compile a loop over trials as one piece, which is up to four times faster on JAX 0.10.
# It can be set only through the environment, so only in processes that belong to simkit.
_WHOLE_LOOPS = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=100000000"
ONE_CORE = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "PJRT_NPROC": "1",
    "JAX_CPU_ENABLE_ASYNC_DISPATCH": "false",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}


def prepare() -> None:
    """Tune XLA for this process, unless JAX is already in use or the user has tuned it."""
    flags = os.environ.get("XLA_FLAGS", "")
    if "jax" not in sys.modules and "xla_backend_extra_options" not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} {_WHOLE_LOOPS}".strip()


def leave_interrupts() -> None:
    """Ctrl-C reaches every process in a terminal. The parent answers it, and ends its workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@functools.lru_cache(maxsize=2)
def _unpack(work: bytes) -> Any:
    prepare()
    return pickle.loads(work)


def perform(work: bytes, key: tuple[Any, ...]) -> Any:
    """Do one job. Unpacking the work only once keeps its compiled code in use."""
    return _unpack(work)(*key)
