"""Whether the methods do what their papers claim."""
