"""A small graph of countries and cities. README.md beside this file credits its source."""

from pathlib import Path

GRAPH = Path(__file__).parent
QUESTIONS = [  # their answers are in the test split
    ("Portugal", "borders", "?"),
    ("Uruguay", "borders", "?"),
    ("Mali", "uses currency", "?"),
    ("Laos", "is on continent", "?"),
    ("?", "is a city of", "Germany"),
]
