"""Comparisons and studies: many runs, summarized."""
