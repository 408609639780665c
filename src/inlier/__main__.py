"""The command's process."""

import atexit
import gc
import os


def run() -> None:
    # Imports make many objects and little garbage. Sweeping them, then and at exit, would take a
    # fifth of a small fit's whole time.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    # A fit holds BLAS to one thread, so the others would only spin while the libraries load.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from inlier.cli import main

    main(prog_name="inlier")


if __name__ == "__main__":
    run()
