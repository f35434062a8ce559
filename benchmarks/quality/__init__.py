"""How good the points and the answers are."""
