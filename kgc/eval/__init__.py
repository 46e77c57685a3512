"""Ranks, metrics and reports. It knows no model."""
