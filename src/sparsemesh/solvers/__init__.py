"""Solvers and optimality checks that run on one machine."""
