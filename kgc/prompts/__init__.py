"""Queries and candidates to token ids. Nothing else knows what a prompt looks like."""

from kgc.prompts.builder import Branches, Prompts, code_token_names

__all__ = ["Branches", "Prompts", "code_token_names"]
