"""Assembles, writes and reads the result of a run."""
