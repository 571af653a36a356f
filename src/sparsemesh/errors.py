"""The errors and warnings that users see as one line, with no traceback."""

from typing import NamedTuple


class RunWarning(NamedTuple):
    """An entry of `Result.warnings`: the run finished, but its result may mislead."""

    code: str
    nodes: list[str]  # ids; empty if the warning concerns the whole run
    message: str


class ResultWarning(UserWarning):
    """An entry of `Result.warnings`, issued by an estimator. The text starts with its code."""


class InputError(ValueError):
    """A file or option is unusable. The message names it."""


class PolicyError(InputError):
    """A site refuses the job, or the job cannot keep its rows private. It quotes no cell."""


class RunError(RuntimeError):
    """A run failed for a reason other than its input."""


class DivergenceError(RunError):
    """A method's iterates left the range of floating point."""

    def __init__(self, node: int) -> None:
        super().__init__("the iterates diverged")
        self.node = node
