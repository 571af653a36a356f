"""Builds socket-free networks from networkx graphs whose nodes are 0, 1, and so on."""

import networkx as nx
import numpy as np

from sparsemesh.protocol.inline_transport import create_inline_network
from sparsemesh.protocol.neighborhood import LinkTable


def create_network(graph):
    links = np.array(sorted(nx.DiGraph(graph).edges), dtype=np.int64).reshape(-1, 2)
    table = LinkTable(np.arange(len(graph)), *links.T, np.arange(len(links)))
    return create_inline_network(table)
