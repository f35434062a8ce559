"""Batch rules: how to fill several places, given the pending points."""
