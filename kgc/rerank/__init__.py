"""Scoring by the language model, in process or through a vLLM endpoint."""

from kgc.rerank.methods import COSC_SHORTLIST, LanguageModel, Method, contenders, doubt, move_written_to_front, verdicts

__all__ = ["COSC_SHORTLIST", "LanguageModel", "Method", "contenders", "doubt", "move_written_to_front", "verdicts"]
