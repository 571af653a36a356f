"""The values of `sparsemesh node --allow`."""

from collections.abc import Iterable

# What each value lets out of a site, and the others that this implies.
ALLOWANCES = {
    "text": (),  # rare category levels, and errors that quote cells
    "totals": (),  # totals that could reveal rows
    "iterates": ("totals",),  # iterates and unmasked sums, however few its rows
    "rows": ("iterates", "totals", "text"),
}


def expand_allowances(allow: Iterable[str]) -> frozenset[str]:
    return frozenset(implied for name in allow for implied in (name, *ALLOWANCES[name]))


def needs_census(allow: Iterable[str]) -> bool:
    """Whether the sites must count their rows before a job, to see what is safe to sum."""
    return "iterates" not in expand_allowances(allow)
