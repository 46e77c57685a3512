"""Users' files in, results out, and model folders."""
