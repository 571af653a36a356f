"""One node's view of which links are down.

Each directed link has a counter that only its source increments; an odd value means that the
source receives nothing from the target. Views merge by taking the larger counter, so connected
nodes converge to the same view.
"""

from typing import TypeAlias
from zlib import crc32

Link: TypeAlias = tuple[int, int]  # source node, target node


class ViewChanged(Exception):
    """The view has changed, so the nodes must abandon the current round and regroup."""


class View:
    def __init__(self, run_id: int) -> None:
        self._run_id = run_id
        # Empty until the first change. Replaced and never mutated, as another thread reads it.
        self.counters: dict[Link, int] = {}
        self.id = run_id ^ 1

    def is_down(self, link: Link) -> bool:
        return self.counters.get(link, 0) % 2 == 1

    def list_down_links(self) -> list[Link]:
        """An edge is unusable if either of its two links is listed."""
        return sorted(filter(self.is_down, self.counters))

    def mark_link(self, link: Link, down: bool) -> None:
        """Changes `id` even if the state is the same: a restarted neighbor needs a regroup."""
        increment = 2 if self.is_down(link) == down else 1
        self.merge_counters({link: self.counters.get(link, 0) + increment})

    def merge_counters(self, counters: dict[Link, int]) -> None:
        newer = {
            link: count for link, count in counters.items() if count > self.counters.get(link, 0)
        }
        if newer:
            self.counters = self.counters | newer
            self.id = crc32(repr(sorted(self.counters.items())).encode(), self._run_id)
