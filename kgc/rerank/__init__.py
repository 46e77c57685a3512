"""Scoring by the language model, in process or through a vLLM endpoint."""

from kgc.rerank.methods import SHORTLISTS, LanguageModel, Method, doubt, move_written_to_front, verdicts

__all__ = ["SHORTLISTS", "LanguageModel", "Method", "doubt", "move_written_to_front", "verdicts"]
