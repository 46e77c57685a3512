"""Which entities of two graphs are the same."""
