"""The values of options that the command line and the Python API share. Importing them loads nothing."""

from typing import Literal

AlignmentMethod = Literal["default", "gcn", "rrea"]
ClassMethod = Literal["default", "kgmatcher"]
Balance = Literal["tfidf-oversample", "tfidf-smote", "tfidf", "undersample", "smote", "weights", "none"]
