"""Reads users' files.

A file's bytes (`content`) are parsed by its format (`formats`) into objects or rows, whose keys
are matched to our fields (`fields`). Each question becomes a record of what the file says
(`layouts`, `records`), and the records are mended into examples (`corpus`).
"""

from qa_lightning.data.files.content import read_text
from qa_lightning.data.files.corpus import read_corpus, read_questions
from qa_lightning.data.files.predictions import Prediction, read_prediction_file, read_predictions

__all__ = [
    "Prediction",
    "read_corpus",
    "read_prediction_file",
    "read_predictions",
    "read_questions",
    "read_text",
]
