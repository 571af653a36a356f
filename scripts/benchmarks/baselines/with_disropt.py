"""The job on DISROPT's agents, with the numpy update instead of its much slower solver."""

from admm_node import AdmmNode, read_config
from disropt.agents import Agent
from mpi4py import MPI

config = read_config()
admm_node = AdmmNode(config, MPI.COMM_WORLD.Get_rank())
agent = Agent(in_neighbors=admm_node.neighbors, out_neighbors=admm_node.neighbors)
for _ in range(config["rounds"]):
    admm_node.update_iterate(sum(agent.neighbors_exchange(admm_node.beta).values()))
admm_node.save_estimate()
