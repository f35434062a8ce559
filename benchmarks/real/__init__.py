"""Tables of real results. Their folder, with its `oracle.py`, is not part of this repository."""
