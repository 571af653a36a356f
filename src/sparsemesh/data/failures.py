"""Translates a third-party reader's exceptions into one-line errors that name the file."""

from collections.abc import Iterator
from contextlib import contextmanager

from sparsemesh.errors import InputError

_MAX_REASON_LENGTH = 160


@contextmanager
def translate_read_errors(source: object, expected: str) -> Iterator[None]:
    """`expected` completes the message "`source`: cannot be read as ..."."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Readers raise nearly every exception type on a corrupt file.
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{source}: {error.strerror}") from error
        reason = " ".join(str(error).split())[:_MAX_REASON_LENGTH] or type(error).__name__
        raise InputError(f"{source}: cannot be read as {expected}: {reason}") from error
