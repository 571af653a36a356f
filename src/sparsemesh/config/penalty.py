"""Options that select the penalty."""

from dataclasses import dataclass

from sparsemesh.config.option import Options, define_option
from sparsemesh.errors import InputError

PENALTIES = ("l1", "slope", "elastic-net", "group-lasso")


@dataclass(frozen=True, kw_only=True)
class PenaltyOptions(Options):
    """Penalty"""

    penalty: str | None = define_option(
        None,
        f"{', '.join(PENALTIES)}, or FILE.py:NAME. l1 unless another option implies one.",
        metavar="NAME",
    )
    l1_ratio: float = define_option(0.5, "The elastic net's share of ℓ1.", minimum=0, maximum=1)
    penalty_weights: tuple[str, ...] = define_option(
        (), "Each feature's weight in l1 or elastic-net; 0 frees it.", metavar="FILE|W1,W2,..."
    )
    feature_groups: tuple[str, ...] = define_option(
        (), "Each feature's group number, for group-lasso.", metavar="FILE|G1,G2,..."
    )
    group_size: int | None = define_option(None, "Or groups of this many in a row.", minimum=1)
    slope_q: float = define_option(
        0.1, "Level of SLOPE's Benjamini–Hochberg weights.", above=0, below=1
    )
    slope_weights: tuple[str, ...] = define_option(
        (), "Your own weights, one for each feature, largest first.", metavar="FILE|W1,W2,..."
    )
    fdr: float | None = define_option(
        None,
        "Set SLOPE's weights and λ for this false discovery rate.",
        metavar="Q",
        above=0,
        below=1,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        implies_slope = bool(self.slope_weights or self.fdr)
        if implies_slope and self.penalty not in (None, "slope"):
            raise InputError("--fdr and --slope-weights are for --penalty slope")
        if self.slope_weights and self.fdr:
            raise InputError(
                "--fdr sets the weights, so it cannot be combined with --slope-weights"
            )
        has_groups = bool(self.feature_groups or self.group_size)
        implied = "slope" if implies_slope else "group-lasso" if has_groups else "l1"
        object.__setattr__(self, "penalty", self.penalty or implied)
        if bool(self.feature_groups) + bool(self.group_size) != (self.penalty == "group-lasso"):
            raise InputError("--penalty group-lasso goes with --feature-groups or --group-size")
        if self.penalty_weights and self.penalty not in ("l1", "elastic-net"):
            raise InputError("--penalty-weights is for --penalty l1 or elastic-net")

    @property
    def has_plain_penalty(self) -> bool:
        """Whether it treats the features alike, and only selects and shrinks them."""
        return self.penalty in ("l1", "slope") and not self.penalty_weights
