"""A gpurun on a terminal of its own."""

import os
import pty
from contextlib import suppress

from .waiting import wait_until


class Terminal:
    def __init__(self, cluster, *arguments, **options):
        self.keyboard, far = pty.openpty()
        self.process = cluster.start_gpurun(
            *arguments, stdin=far, stdout=far, stderr=far, **options
        )
        os.close(far)
        os.set_blocking(self.keyboard, False)
        self.screen = ""

    def wait_for(self, text):
        def shown():
            with suppress(OSError):
                self.screen += os.read(self.keyboard, 65536).decode()
            return text in self.screen

        wait_until(shown, repr(text))
