"""How a method's iterates travel: as they are, or as quantized changes."""

from collections.abc import Callable

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.protocol.neighborhood import Inbox
from sparsemesh.protocol.network import Network
from sparsemesh.protocol.transport import ArrayFormat


class Channel:
    """With a quantized encoding, this is delta compression with error feedback.

    The quantization error stays in the next change, so the limit is exact. An entry that becomes
    zero is sent as NaN, which resets it exactly; after that it costs nothing.
    """

    def __init__(self, network: Network, array_format: ArrayFormat, scales: Floats) -> None:
        """Changes are quantized after multiplication by `scales` (features,)."""
        self._network, self._format, self._scales = network, array_format, scales
        # The running sums of the changes. `received_sum` is None where `Inbox.received` is.
        self.sent_sum: Floats | None = None
        self.received_sum: Floats | None = None

    def allocate_sums(self, shape: tuple[int, ...]) -> None:
        """Start the sums by link now, so that they exist even if no round is run."""
        if self._format.encoding.is_quantized:
            self.sent_sum, self.received_sum = np.zeros((2, *shape))

    def exchange_iterates(self, values: Floats) -> Inbox:
        encoding = self._format.encoding
        if not encoding.is_quantized:
            return self._network.exchange_arrays(values, self._format)
        if self.sent_sum is None:
            self.sent_sum = np.zeros_like(values)
        is_zero = values == 0
        change = encoding.quantize(np.where(is_zero, 0, (values - self.sent_sum) * self._scales))
        change[is_zero & (self.sent_sum != 0)] = np.nan
        inbox = self._network.exchange_arrays(change, self._format)
        if inbox.delivered is not None:  # the sums are by link, and both ends skip the same change
            change[~inbox.delivered] = 0
        self.sent_sum = self._add_change(self.sent_sum, change)
        # Copies, so that a method which writes to its inbox cannot change the running sums.
        inbox.own = self.sent_sum.copy()
        if inbox.received is not None:
            self.received_sum = self._add_change(self.received_sum, inbox.received)
            inbox.received = self.received_sum.copy()
        return inbox

    def copy_state(self, previous: "Channel", transform: Callable[[Floats], Floats]) -> None:
        """Continue from `previous`. Both ends of each link must apply the same `transform`."""
        self.sent_sum, self.received_sum = (
            None if total is None else transform(total)
            for total in (previous.sent_sum, previous.received_sum)
        )

    def _add_change(self, total: Floats | None, change: Floats) -> Floats:
        updated = change / self._scales + (0 if total is None else total)
        updated[np.isnan(change)] = 0
        return updated
