"""What is estimated."""

import re
from dataclasses import dataclass

from sparsemesh.config.option import Options, define_option
from sparsemesh.errors import InputError

# A `Loss`, which is imported only when used, and the options that it is constructed from.
LOSSES = {
    "squared": ("objectives.loss:SquaredLoss",),
    "logistic": ("objectives.logistic:LogisticLoss",),
    "huber": ("objectives.huber:HuberLoss", "huber_delta"),
}


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Options):
    """Model"""

    lam: float | str = define_option(
        "bic", "The penalty's weight, or how to choose it.", choices=("bic", "cv"), minimum=0
    )
    objective: str = define_option(
        "squared", f"The loss: {', '.join(LOSSES)}, or FILE.py:NAME.", metavar="NAME"
    )
    huber_delta: float = define_option(
        1.345, "The residual beyond which Huber's loss is linear, in the response's units.", above=0
    )
    refit: str = define_option(
        "auto",
        "none returns the penalised solution; auto refits when λ is being chosen.",
        choices=("auto", "none"),
    )
    basis: str = define_option(
        "identity",
        "Where the signal is sparse: in the features themselves, or after this transform.",
        choices=("identity", "dct", "dct2", "wavelet"),
    )
    signal_shape: str | None = define_option(
        None, "The features are an image's pixels, row by row.", metavar="ROWSxCOLUMNS"
    )
    wavelet: str = define_option("haar", "An orthogonal wavelet, such as db4.", metavar="NAME")
    intercept: bool | None = define_option(None, "Fit an intercept. On for your own data.")
    standardize: bool | None = define_option(
        None, "Penalise features in units of their standard deviation. On for your own data."
    )
    node_intercepts: bool = define_option(False, "Fit an unpenalised intercept for each node.")
    holdout: float = define_option(
        0.0, "Score the fit on this share of each node's rows.", metavar="SHARE", minimum=0, below=1
    )
    confidence: float | None = define_option(
        None,
        "Give standard errors, and intervals at this level.",
        metavar="LEVEL",
        above=0,
        below=1,
    )

    @property
    def parsed_signal_shape(self) -> tuple[int, ...] | None:
        if self.signal_shape is None:
            return None
        if not (match := re.fullmatch(r"([1-9]\d{0,5})[xX×]([1-9]\d{0,5})", self.signal_shape)):
            raise InputError(f"--signal-shape must be ROWSxCOLUMNS, not {self.signal_shape!r}")
        return tuple(map(int, match.groups()))
