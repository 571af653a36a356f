"""Losses, penalties and link functions."""
