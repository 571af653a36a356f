"""Writes what a scheduler needs to run a job. The scheduler starts and restarts the nodes."""
