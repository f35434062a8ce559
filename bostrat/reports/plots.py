"""Plotly figures of a study, in the user's names and units. Each shows inline in a notebook."""

from bostrat.reports.history import compare, front, parallel, progress, timeline, trust_regions
from bostrat.reports.posterior import contour, importance, leave_one_out, slices

__all__ = [
    "compare",
    "contour",
    "front",
    "importance",
    "leave_one_out",
    "parallel",
    "progress",
    "slices",
    "timeline",
    "trust_regions",
]
