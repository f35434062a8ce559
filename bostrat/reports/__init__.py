"""Plots and the report. See docs/insight.md."""
