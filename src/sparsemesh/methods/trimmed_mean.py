"""BRIDGE-T (Fang, Yang and Bajwa, 2022): a coordinate-wise trimmed mean, then a gradient step."""

import numpy as np

from sparsemesh.methods.base import Inbox
from sparsemesh.methods.step_size import DiminishingMethod


class TrimmedMean(DiminishingMethod):
    """Parameter: `trim`, the most neighbors of one node that may send false iterates."""

    survives_loss = True
    tolerates_false_iterates = True
    state_names = ("beta", "step_count")

    def receive(self, inbox: Inbox) -> None:
        theirs = inbox.theirs if inbox.arrived is None else inbox.theirs[inbox.arrived]
        trim = self.local.options.get_parameter("trim", 1)
        kept = np.sort(theirs, axis=0)[trim : max(len(theirs) - trim, 0)]
        mean = (self.beta + kept.sum(axis=0)) / (1 + len(kept))
        self.beta = self.take_step(mean, self.local.loss.gradient(self.beta))
