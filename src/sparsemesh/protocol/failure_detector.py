"""Detects neighbors from which no frame has arrived within the heartbeat timeout."""

from collections.abc import Iterable

MIN_TICK_INTERVAL, _MAX_TICK_INTERVAL = 0.1, 1.0  # seconds


class FailureDetector:
    """All times are in seconds on one monotonic clock.

    The caller adds the sender of each valid frame to `active_neighbors`, which avoids a clock
    read per frame, and calls `detect_timeouts` once `next_tick` has passed.
    """

    def __init__(self, neighbors: Iterable[int], heartbeat_timeout: float, now: float) -> None:
        self._timeout = heartbeat_timeout
        self.tick_interval = min(max(MIN_TICK_INTERVAL, heartbeat_timeout / 40), _MAX_TICK_INTERVAL)
        self.next_tick = now + self.tick_interval
        self.active_neighbors = set[int]()
        self._idle_seconds = dict.fromkeys(neighbors, 0.0)

    def reset_timer(self, neighbor: int) -> None:
        self._idle_seconds[neighbor] = 0.0

    def detect_timeouts(self, now: float) -> list[int]:
        """Returns the neighbors whose timers expired, and restarts those timers."""
        # After a long gap this process was computing or suspended, and frames may still be
        # queued unread, so one tick counts for only a fraction of the timeout.
        max_elapsed = max(2 * MIN_TICK_INTERVAL, self._timeout / 20)
        elapsed = min(now - self.next_tick + self.tick_interval, max_elapsed)
        self.next_tick, expired = now + self.tick_interval, []
        for neighbor, idle_seconds in self._idle_seconds.items():
            if neighbor in self.active_neighbors:
                self.reset_timer(neighbor)
            elif idle_seconds + elapsed > self._timeout:
                self.reset_timer(neighbor)
                expired.append(neighbor)
            else:
                self._idle_seconds[neighbor] += elapsed
        self.active_neighbors.clear()
        return expired
