"""Starts the nodes, distributes their addresses and collects their estimates."""
