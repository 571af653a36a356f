"""Agrees the round in which a link reopens, after the process at one end is replaced.

Each end proposes its first round that still needs the link, and waits there for the other's
proposal. The link is down before the later of the two. No other node takes part.
"""

from typing import NamedTuple


class Proposal(NamedTuple):
    """The incarnation ids tie it to one pair of processes."""

    sender_incarnation: int
    receiver_incarnation: int
    round: int


class RejoinProtocol:
    def __init__(self, incarnation: int, incarnations: dict[int, int], is_late: bool) -> None:
        """`incarnations` are by neighbor. A node that `is_late` must first learn the round."""
        self.incarnation, self.incarnations, self.is_late = incarnation, incarnations, is_late
        self.is_allowed = True  # whether the job can take a restarted neighbor in this round
        self.start_round: int | None = None  # of a late node
        self._own_rounds: dict[int, int] = {}  # both by neighbor
        self._their_rounds: dict[int, int] = {}

    def handle_new_process(self, neighbor: int, round: int) -> None:
        self._their_rounds.pop(neighbor, None)
        if not self.is_late or self.start_round is not None:
            self._own_rounds[neighbor] = max(round, self.start_round or 0)

    def create_proposal(self, neighbor: int) -> Proposal | None:
        if (round := self._own_rounds.get(neighbor)) is None:
            return None
        return Proposal(self.incarnation, self.incarnations[neighbor], round)

    def handle_proposal(self, neighbor: int, proposal: Proposal) -> bool:
        """Returns whether it is new."""
        is_valid = proposal[:2] == (self.incarnations.get(neighbor), self.incarnation)
        if not is_valid or neighbor in self._their_rounds:
            return False
        self._their_rounds[neighbor] = proposal.round
        if self.is_late and self.start_round is None:
            self.start_round = proposal.round
            self._own_rounds = dict.fromkeys(self.incarnations, proposal.round)
        return True

    def is_down(self, neighbor: int, round: int) -> bool:
        """False until both proposals are known, so that the node waits."""
        rounds = self._own_rounds.get(neighbor), self._their_rounds.get(neighbor)
        return None not in rounds and any(round < each for each in rounds if each)
