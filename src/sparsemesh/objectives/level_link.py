"""How a node's quantized readings follow a score t.

The reading is the level nearest to t + noise·ε. With probability `flip_rate` it is then mirrored
about the middle of the range, as a wrong sign bit would do. The response has unit variance.
"""

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.objectives.normal import compute_normal_cdf

_FLIPS = np.array([0.001, 0.02, 0.05, 0.1, 0.2, 0.5, 0.8, 0.9, 0.95, 0.98, 0.999])
_NOISES = 2 ** np.arange(-3.5, 3.1, 0.5)
# In nats. They keep a node with few rows from looking broken or reversed by chance.
_LOG_PRIOR = -10 * np.minimum(_FLIPS, 1 - _FLIPS) - 5 * (_FLIPS > 0.25)
_MAX_CALIBRATION_ROWS = 2000
_MIN_PROBABILITY = 1e-6


class LevelLink:
    """The node's most probable flip rate and noise, given its rows' `scores`."""

    def __init__(self, y: Floats, scores: Floats) -> None:
        levels, self._indices = np.unique(y, return_inverse=True)
        self._scores, self._middle = scores, (levels[0] + levels[-1]) / 2
        self._cuts = np.r_[-np.inf, (levels[1:] + levels[:-1]) / 2, np.inf]
        rows = slice(None, None, 1 + len(y) // _MAX_CALIBRATION_ROWS)
        indices, flips = self._indices[rows], _FLIPS[:, None, None]
        direct, mirrored = (
            self._integrate_level(
                self._cuts[[indices, indices + 1]][:, None], each, _NOISES[:, None]
            )[0]
            for each in (scores[rows], 2 * self._middle - scores[rows])
        )
        table = np.log((1 - flips) * direct + flips * mirrored + _MIN_PROBABILITY).sum(axis=-1)
        flip, noise = np.unravel_index((table + _LOG_PRIOR[:, None]).argmax(), table.shape)
        self.flip_rate, self._noise = float(_FLIPS[flip]), float(_NOISES[noise])

    def expand_rows(self) -> tuple[Floats, Floats]:
        """Return each row's working response times its weight, and that weight: its information."""
        bounds, flip = np.array([self._cuts[:-1], self._cuts[1:]])[..., None], self.flip_rate
        direct, mirrored = (
            self._integrate_level(bounds, each, self._noise)
            for each in (self._scores, 2 * self._middle - self._scores)
        )
        probabilities = (1 - flip) * direct[0] + flip * mirrored[0] + _MIN_PROBABILITY
        derivatives = (1 - flip) * direct[1] - flip * mirrored[1]
        information = (derivatives**2 / probabilities).sum(axis=0)
        observed = self._indices, np.arange(len(self._scores))
        return information * self._scores + (derivatives / probabilities)[observed], information

    def orient_response(self, y: Floats) -> Floats:
        return 2 * self._middle - y if self.flip_rate > 0.5 else y

    @staticmethod
    def _integrate_level(
        bounds: Floats, scores: Floats, noise: Floats | float
    ) -> tuple[Floats, Floats]:
        """Return the probability between two `bounds`, and its derivative in the score."""
        low, high = (bounds - scores) / noise
        density = np.exp(-(low**2) / 2) - np.exp(-(high**2) / 2)
        return compute_normal_cdf(high) - compute_normal_cdf(low), density / (
            noise * np.sqrt(2 * np.pi)
        )
