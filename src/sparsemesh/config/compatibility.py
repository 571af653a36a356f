"""The combinations of model options that cannot work. They are refused before a run starts."""

from collections.abc import Iterator
from typing import Any

from sparsemesh.config.penalty import PENALTIES


def iter_conflicts(options: Any) -> Iterator[str]:
    """`options` is a `Settings`."""
    is_squared, is_chosen = options.objective == "squared", isinstance(options.lam, str)
    objective, method = f"--objective {options.objective}", f"--method {options.method}"
    is_by_feature = options.penalty_weights or options.feature_groups or options.slope_weights
    if options.fdr and options.lam != "bic":
        yield "--fdr sets λ, so it cannot be combined with --lam"
    if options.fdr and not is_squared:
        yield f"--fdr is for the squared loss, not {objective}"
    if is_chosen and not is_squared and not options.tol:
        yield f"{objective} needs a number for --lam under --tol 0"
    if isinstance(options.tau, str) and not is_squared:
        yield f"--tau {options.tau} is for the squared loss, not {objective}"
    if is_chosen and options.penalty == "elastic-net" and not options.l1_ratio:
        yield "--l1-ratio 0 never gives an empty model, so it needs a number for --lam"
    if options.method == "amp" and not (is_squared and options.has_plain_penalty):
        yield "--method amp minimizes only the squared loss, with --penalty l1 or slope"
    if options.basis == "dct2" and not options.signal_shape:
        yield "--basis dct2 needs --signal-shape ROWSxCOLUMNS"
    if options.node_intercepts and options.intercept is False:
        yield "--node-intercepts cannot go with --no-intercept"
    if options.node_intercepts and options.method in ("average", "pooled"):
        yield f"{method} fits one intercept, so it cannot go with --node-intercepts"
    is_grouped = options.penalty == "group-lasso" or options.penalty not in PENALTIES
    if options.threshold_column and (is_by_feature or is_grouped):
        yield "--threshold-column takes only --penalty l1, slope or elastic-net, with no weights"
    for flag in ("holdout", "confidence"):
        if getattr(options, flag) and not options.tol:
            yield f"--{flag} needs a last sum, for which --tol 0 leaves no round"
        if getattr(options, flag) and options.method in ("local", "average", "pooled"):
            yield f"--{flag} needs the set-up sum, which {method} does not take"
    if options.confidence and options.threshold_column:
        yield "--confidence does not cover the amplitude that --threshold-column estimates"
    if options.confidence and options.node_intercepts and not is_squared:
        yield f"--confidence with --node-intercepts is for the squared loss, not {objective}"
    is_plain = not (
        options.restart or options.transport == "tcp" or options.start_method == "spawn"
    )
    if options.workers and not (is_plain and options.runtime == "processes"):
        yield "--workers cannot go with --runtime inline, --restart, --transport tcp or spawn"
    if options.roam and not options.radius:
        yield "--roam needs --radius, the range of a link"
    if options.schedule == "asynchronous" and options.on_loss == "retry":
        yield "--on-loss retry waits for every message, unlike --schedule asynchronous"
