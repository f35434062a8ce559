"""Spreadsheets in and out. See docs/sheets.md."""

from bostrat.sheets.descriptors import read_descriptors
from bostrat.sheets.drafts import STARTER, Draft, column_titles, draft
from bostrat.sheets.results import Told, tell
from bostrat.sheets.rows import read_candidates, read_requests, read_results
from bostrat.sheets.writer import Suggested, awaits_result, export, suggest

__all__ = [
    "STARTER",
    "Draft",
    "Suggested",
    "Told",
    "awaits_result",
    "column_titles",
    "draft",
    "export",
    "read_candidates",
    "read_descriptors",
    "read_requests",
    "read_results",
    "suggest",
    "tell",
]
