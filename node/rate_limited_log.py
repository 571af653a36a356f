"""Counts rejected input, and logs it at a decreasing rate."""

from collections import Counter


class RateLimitedLog:
    """Logs the 1st, 2nd, 4th... event of each reason, so a flood cannot hide another reason."""

    def __init__(self, prefix: str) -> None:
        self._prefix, self._counts = prefix, Counter[str]()
        self.count = 0

    def record_event(self, reason: str, cause: Exception | None = None) -> None:
        self.count += 1
        self._counts[reason] += 1
        if (count := self._counts[reason]).bit_count() == 1:
            import logging  # if imported earlier, its at-fork hooks would run in every node

            detail = f": {cause}" if cause else ""
            logging.getLogger(__name__).warning(
                "%s %s%s (%d so far)", self._prefix, reason, detail, count
            )
