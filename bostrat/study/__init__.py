"""A study, and the answers that it gives."""

from bostrat.study.study import Study
