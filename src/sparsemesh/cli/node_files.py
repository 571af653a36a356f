"""The options for the files that `sparsemesh node` writes. No other party chooses their paths."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sparsemesh.errors import InputError

if TYPE_CHECKING:
    from sparsemesh.node.peer import Estimate

state_directory_option = click.option(
    "--state-directory",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Where to keep checkpoints, so that a cluster that is started again resumes.",
)
out_option = click.option(
    "--out",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Where to keep this node's own estimate.",
)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace this node's earlier estimate in --out."
)


def create_state_directory(root: Path, party: str) -> str:
    """Returns the party's own subdirectory, so that several nodes can be given the same `root`."""
    path = root / party
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--state-directory {root}: cannot write there: {error}") from error
    if not os.access(path, os.W_OK):
        raise InputError(f"--state-directory {root}: cannot write there: {path} is read-only")
    return str(path)


class EstimateFile:
    """Named after the party, so that it cannot replace another party's file."""

    def __init__(self, directory: Path, party: str, overwrite: bool) -> None:
        from sparsemesh.results.output_directory import check_output_directory

        self._path = directory / f"{party}-coefficients.csv"
        check_output_directory(directory, {self._path.name: "an estimate"}, overwrite=overwrite)

    def write_estimate(self, estimate: "Estimate") -> None:
        from sparsemesh.results.tables import write_coefficients

        self._path.parent.mkdir(parents=True, exist_ok=True)
        features = estimate.schema.list_feature_names()
        write_coefficients(self._path, features, estimate.coef.tolist(), estimate.intercept)
