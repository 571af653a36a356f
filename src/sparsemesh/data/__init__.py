"""Reads and generates the nodes' data, with columns and labels that match across nodes."""
