"""ADMM that pauses node 0 in mid-run until SIGUSR1, so that a test can inject a fault.

It does not pause if the working directory has a file named `no-pause`.
"""

import signal
import time
from pathlib import Path

from sparsemesh.methods.admm import Admm

released = list(Path().glob("no-pause"))
print("loaded", flush=True)


class PausingAdmm(Admm):
    def __init__(self, local, beta):
        super().__init__(local, beta)
        print(f"solving among {local.links.constants.node_count} nodes", flush=True)

    def receive(self, inbox):
        super().receive(inbox)
        if self.step_count == 5 and 0 in inbox.links.nodes and not released:
            signal.signal(signal.SIGUSR1, lambda *_: released.append(True))
            print("paused", flush=True)
            deadline = time.monotonic() + 180
            while not released and time.monotonic() < deadline:
                time.sleep(0.02)
