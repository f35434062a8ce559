"""Regions: where to search, and which results to fit."""
