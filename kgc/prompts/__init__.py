"""Queries and candidates to token ids. Nothing else knows what a prompt looks like."""

from kgc.prompts.builder import Branches, Prompts
from kgc.prompts.layout import Layout

__all__ = ["Branches", "Layout", "Prompts"]
