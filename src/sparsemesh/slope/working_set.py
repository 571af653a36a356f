"""Least squares restricted to a growing set of columns."""

import numpy as np

from sparsemesh.arrays import Array, Floats, Ints

# A Gram matrix with up to this many columns is cheap for any row count.
_SMALL_GRAM_SIZE = 1500


class WorkingSet:
    """A compact copy of some columns of X, and products with their Hessian XᵀX/N.

    The Hessian is in single precision, which halves its cost. It only predicts changes in the
    gradient, so each exact pass over X removes its accumulated error.
    """

    def __init__(self, design: Floats) -> None:
        self._design = design
        self._blocks: list[Floats] = []
        # float32 has a narrow range, so the columns are normalized and `scales` stored separately.
        self._unit_columns: Array = np.empty((0, len(design)), dtype=np.float32)
        self._cosines: Array = np.empty((0, 0), dtype=np.float32)
        self.scales: Floats = np.empty(0)
        self.features: Ints = np.empty(0, dtype=np.int64)

    @property
    def uses_gram(self) -> bool:
        return self.features.size <= max(2 * len(self._design), _SMALL_GRAM_SIZE)

    def add_features(self, features: Ints) -> None:
        design, old_count = self._design, self.features.size
        block = design.take(features, axis=1).T if design.flags.c_contiguous else design.T[features]
        norms = np.sqrt(np.vecdot(block, block))
        norms[norms == 0] = norms.max() or 1.0
        unit_columns = np.divide(block, norms[:, None], out=np.empty(block.shape, dtype=np.float32))
        self._blocks.append(block)
        self.scales = np.concatenate([self.scales, norms / np.sqrt(len(design))])
        self.features = np.concatenate([self.features, features])
        if self.uses_gram:
            cosines = np.empty((self.features.size, self.features.size), dtype=np.float32)
            cosines[:old_count, :old_count] = self._cosines
            cosines[old_count:, :old_count] = unit_columns @ self._unit_columns.T
            cosines[:old_count, old_count:] = cosines[old_count:, :old_count].T
            cosines[old_count:, old_count:] = unit_columns @ unit_columns.T
            self._cosines = cosines
        self._unit_columns = np.concatenate([self._unit_columns, unit_columns])

    def multiply_hessian(self, step: Floats) -> Floats:
        scaled = self.scales * step
        magnitude = np.abs(scaled).max() or 1.0
        unit_step = (scaled / magnitude).astype(np.float32)
        if self.uses_gram:
            return magnitude * self.scales * (self._cosines @ unit_step)
        return magnitude * self.scales * (self._unit_columns @ (unit_step @ self._unit_columns))

    def compute_exact_gram(self) -> Floats:
        columns = np.concatenate(self._blocks)
        return columns @ columns.T / len(self._design)

    def multiply_columns(self, beta: Floats) -> Floats:
        """Return Xβ in double precision, for `beta` in the order of `features`."""
        beta_blocks = np.split(
            beta, np.cumsum([len(block) for block in self._blocks[:-1]], dtype=int)
        )
        return np.sum(
            [
                beta_block @ block
                for beta_block, block in zip(beta_blocks, self._blocks, strict=True)
            ],
            0,
        )
