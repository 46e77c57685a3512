"""Which classes of two graphs are the same."""
