"""Methods that generate their own points."""
