"""Graphs, their spectra and trees, link models and fault schedules."""
