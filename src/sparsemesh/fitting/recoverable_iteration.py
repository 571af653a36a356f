"""An iteration of `admm` whose nodes can restart: a `Recoverable`."""

import numpy as np

from sparsemesh.arrays import Array, Bools
from sparsemesh.fitting.iteration import Iteration
from sparsemesh.methods.admm import Admm
from sparsemesh.protocol.link_recovery import LinkState


class RecoverableIteration(Iteration):
    method: Admm

    def clear_nodes(self, is_crashed: Bools) -> None:
        self.finish_step()
        self.method.beta[is_crashed] = 0
        for values in (*self.method.get_link_arrays(), *self._get_sums()):
            values[is_crashed[self._network.links.owner]] = 0

    def get_link_state(self, slot: int) -> list[Array]:
        self.finish_step()
        arrays = *self.method.get_link_arrays(), *reversed(self._get_sums())
        dual, *others = (values[slot] for values in arrays)
        return [self.method.beta[self._network.links.owner[slot]], -dual, *others]

    def restore_links(self, states: dict[int, LinkState], is_unknown: Bools) -> None:
        """A node with no other known link takes a neighbor's iterate as its own."""
        self.finish_step()
        links, method = self._network.links, self.method
        is_new, is_estimated = np.zeros((2, len(links)), dtype=bool)
        is_new[list(states)] = True
        is_blank = links.minimum(is_unknown | is_new)
        for slot, (_, is_estimated[slot], (beta, *values)) in states.items():
            if is_blank[node := links.owner[slot]]:
                method.beta[node] = beta
            arrays = *method.get_link_arrays(), *self._get_sums()
            for array, value in zip(arrays, values, strict=True):
                array[slot] = value
        is_unknown = is_unknown & ~links.minimum(~is_new)[links.owner]
        for sums in self._get_sums():
            sums[is_unknown] = method.beta[links.owner[is_unknown]]
        method.rebuild_links(is_unknown, is_estimated)

    def _get_sums(self) -> list[Array]:
        sums = self.channel.sent_sum, self.channel.received_sum
        return [each for each in sums if each is not None]
