"""What a site lets out, whatever the coordinator orders. docs/privacy.md has the threat model.

The two thresholds are DataSHIELD's defaults: at most 0.33 parameters a row, and no cell of under
3 rows.
"""

from collections.abc import Iterable
from typing import NamedTuple
from zlib import crc32

import numpy as np

from sparsemesh.arrays import Bools, Ints, Matrix
from sparsemesh.config import Settings
from sparsemesh.config.policy import expand_allowances, needs_census
from sparsemesh.data.folds import FOLD_COUNT
from sparsemesh.data.holdout import split_holdout
from sparsemesh.data.imputation import fill_missing
from sparsemesh.data.shard import Shard
from sparsemesh.errors import PolicyError
from sparsemesh.protocol.aggregation import Aggregator

_MAX_PARAMETERS_PER_ROW, _MIN_CELL_ROWS = 0.33, 3
_MIN_SITES = 3


class CensusSums(NamedTuple):
    row_count: int
    membership_digest: int
    restricted_count: int
    guarded_count: int
    restricted_guarded_count: int
    minority_counts: Ints  # (features + 1,) each site's is capped at `_MIN_CELL_ROWS`


class Census(NamedTuple):
    """The root learns each total less its own part, so rows are counted at the other sites."""

    membership_digest: int
    has_restricted_site: bool
    is_guarded: bool  # whether any site forbids totals that reveal rows
    max_columns: int | None  # of any cross-product matrix
    rare_columns: Ints  # the response is the last column


class SitePolicy:
    """One site's rules. It outlives a job, since it remembers whose rows were in the totals."""

    def __init__(self, allow: Iterable[str], shard: Shard, settings: Settings) -> None:
        self.allowed, self._settings = expand_allowances(allow), settings
        shard = split_holdout(shard, settings.holdout, settings.seed)[0]
        self._row_count, feature_count = shard.X.shape
        if settings.missing == "mean":
            shard = Shard(fill_missing(shard.X, np.zeros(feature_count)), shard.y)
        self._minority_counts = np.append(*map(_count_minority, (shard.X, shard.y[:, None])))
        self.restriction = None  # why the site sends only masked sums, if it does
        if needs_census(self.allowed):
            self.restriction = self._find_restriction(feature_count + bool(settings.intercept))
        self._guarded_membership: int | None = None

    def check_job(self, has_census: bool) -> None:
        """Raise PolicyError if the job's settings alone break the policy."""
        settings, restriction = self._settings, self.restriction
        if settings.method == "pooled" and "rows" not in self.allowed:
            raise PolicyError("--method pooled sends this site's rows; it needs --allow rows")
        if restriction and (settings.method == "local" or not settings.secure_aggregation):
            cause = "--method local" if settings.method == "local" else "--no-secure-aggregation"
            raise PolicyError(
                f"{cause} would reveal rows, as {restriction}; it needs --allow iterates"
            )
        if not has_census and needs_census(self.allowed):
            raise PolicyError("the job started without a check of its totals; start it again")

    def run_census(self, aggregator: Aggregator) -> Census:
        """Take one sum, before any other, and raise PolicyError if the totals would reveal rows."""
        links, is_guarded = aggregator.network.links, "totals" not in self.allowed
        is_restricted = self.restriction is not None
        sums = CensusSums(
            self._row_count,
            crc32(links.nodes.tobytes()) ** 2 >> 24,
            int(is_restricted),
            int(is_guarded),
            int(is_restricted and is_guarded),
            self._minority_counts,
        )
        bounds = *[None] * 5, _MIN_CELL_ROWS * links.constants.node_count
        census = aggregator.all_reduce(
            "setup", lambda _: sums, self._decide_census, Census, get_bounds=lambda: bounds
        )
        if is_restricted and not census.has_restricted_site:  # from a checkpoint, or a false root
            raise PolicyError(f"the job ignores that {self.restriction}; start it afresh")
        if self._guarded_membership not in (None, census.membership_digest):
            raise PolicyError(
                "a site left or joined after totals were formed, and their difference would reveal "
                "its contribution; bring back the same sites, or give every site --allow totals"
            )
        if is_guarded or census.is_guarded:
            self._check_totals(census, links.constants.node_count)
            self._guarded_membership = census.membership_digest
        return census

    def _find_restriction(self, parameter_count: int) -> str | None:
        if parameter_count > _MAX_PARAMETERS_PER_ROW * self._row_count:
            return f"the site has too few rows for {parameter_count:,} parameters"
        if _is_rare(self._minority_counts).any():
            return "a column singles out one or two of the site's rows"
        return None

    def _decide_census(self, sums: CensusSums) -> Census:
        max_columns, rare_columns = None, np.zeros(0, dtype=np.int64)
        if sums.restricted_guarded_count:
            other_rows = sums.row_count - self._row_count
            other_rows //= FOLD_COUNT if self._settings.lam == "cv" else 1
            max_columns = int(_MAX_PARAMETERS_PER_ROW * other_rows) - 1  # one is the intercept
            counts = sums.minority_counts
            rare_columns = np.flatnonzero(
                _is_rare(counts) | _is_rare(counts - self._minority_counts)
            )
        flags = sums.restricted_count > 0, sums.guarded_count > 0
        return Census(sums.membership_digest, *flags, max_columns, rare_columns)

    def _check_totals(self, census: Census, site_count: int) -> None:
        cause = None
        if site_count < _MIN_SITES and self._settings.method != "local":
            cause = f"with fewer than {_MIN_SITES} sites, a total reveals one site's part"
        elif census.max_columns is not None and census.max_columns < 1:
            cause = "the sites have too few rows for any total"
        elif len(self._minority_counts) - 1 in census.rare_columns:
            cause = "the response singles out one or two rows, which a total would reveal"
        if cause:
            raise PolicyError(f"{cause}; add sites, or give every site --allow totals")


def clear_columns(shard: Shard, columns: Ints) -> Shard:
    if not columns.size:
        return shard
    X = shard.X * ~np.isin(np.arange(shard.X.shape[1]), columns)
    return Shard(X if isinstance(X, np.ndarray) else X.tocsr(), shard.y)


def _is_rare(minority_counts: Ints) -> Bools:
    return (minority_counts > 0) & (minority_counts < _MIN_CELL_ROWS)


def _count_minority(X: Matrix) -> Ints:
    """Count each column's rows that differ from its commonest value, up to `_MIN_CELL_ROWS`."""
    row_count, feature_count = X.shape
    # If at most two rows differ, the median of any five is the commonest value.
    head = X[: 2 * _MIN_CELL_ROWS - 1]
    head = head if isinstance(head, np.ndarray) else head.toarray()
    modes = np.sort(head, axis=0)[len(head) // 2] * (row_count >= _MIN_CELL_ROWS)
    if isinstance(X, np.ndarray):
        counts = (modes != X).sum(axis=0)
    else:
        stored_counts = np.bincount(X.indices, minlength=feature_count)
        counts = np.bincount(X.indices, X.data != modes[X.indices], feature_count)
        counts += (row_count - stored_counts) * (modes != 0)
    return np.minimum(counts, _MIN_CELL_ROWS).astype(np.int64)
