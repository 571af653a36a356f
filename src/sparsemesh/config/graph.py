"""Options that select and parameterize the graph."""

from dataclasses import dataclass

from sparsemesh.config.option import Options, define_option

# The registry of graph families: each name, and the options that its generator reads. The
# generator of "small-world" is `generate_small_world` in `topology/families.py`.
FAMILY_OPTIONS: dict[str, tuple[str, ...]] = {
    "erdos-renyi": ("edge_prob",),
    "ring": (),
    "line": (),
    "star": (),
    "grid": (),
    "complete": (),
    "regular": ("degree",),
    "small-world": ("degree", "rewire_prob"),
    "scale-free": ("degree",),
    "geometric": ("radius",),
}


@dataclass(frozen=True, kw_only=True)
class GraphOptions(Options):
    """Network"""

    topology: str = define_option(
        "erdos-renyi",
        f"A graph file, or a family: {', '.join(FAMILY_OPTIONS)}.",
        metavar="NAME|FILE",
    )
    edge_prob: float = define_option(
        0.3, "Probability of each link in erdos-renyi.", above=0, maximum=1
    )
    degree: int = define_option(
        4, "Mean number of neighbours in regular, small-world and scale-free.", minimum=1
    )
    rewire_prob: float = define_option(
        0.1, "Probability that small-world rewires each link of its ring.", minimum=0, maximum=1
    )
    radius: float | None = define_option(
        None, "Link nodes at most this far apart, in geometric or a file of positions.", above=0
    )
    directed: bool = define_option(
        False, "Links are one-way, as a graph file, erdos-renyi or ring gives them."
    )
    sequence_attribute: str | None = define_option(
        None,
        "The edge attribute that says which graph of a repeating sequence has the link. "
        "Each graph lasts one round.",
        metavar="NAME",
    )
    roam: float = define_option(
        0.0, "Each node circles its position at this distance. Links keep to --radius.", minimum=0
    )
