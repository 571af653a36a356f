"""The job on mpi4py, with buffers and one neighborhood collective per round."""

import numpy as np
from admm_node import AdmmNode, read_config
from mpi4py import MPI

config = read_config()
admm_node = AdmmNode(config, MPI.COMM_WORLD.Get_rank())
graph = MPI.COMM_WORLD.Create_dist_graph_adjacent(admm_node.neighbors, admm_node.neighbors)
received = np.empty((len(admm_node.neighbors), len(admm_node.beta)))
for _ in range(config["rounds"]):
    graph.Neighbor_allgather(admm_node.beta, received)
    admm_node.update_iterate(received.sum(axis=0))
admm_node.save_estimate()
