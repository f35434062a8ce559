"""What is optimised. Every objective is minimised, and every outcome constraint holds at or below zero."""

from benchmarks.harness.tasks.task import Outcomes, Params, Result, Task

__all__ = ["Outcomes", "Params", "Result", "Task"]
