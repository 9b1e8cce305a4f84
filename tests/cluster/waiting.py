"""Waiting for something to become true."""

import time


def wait_until(condition, what, timeout=60):
    """Returns the first true value of `condition()`, or raises TimeoutError naming `what`."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value
