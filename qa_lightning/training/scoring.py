"""A finished run's predictions and scores, written to its folder."""

from typing import Any

import numpy as np

from qa_lightning.data.examples import question_type, to_squad
from qa_lightning.models.answer_sheet import AnswerSheet
from qa_lightning.runs.run import Run
from qa_lightning.spans.official import score_answers, summarize
from qa_lightning.storage import write_json


def write_answers(folder: Run, sheet: AnswerSheet, decode: str) -> dict[str, Any]:
    """Writes the predictions and what the report needs, and returns the scores of every rule."""
    encoded = sheet.encoded
    examples, everyone = encoded.examples, np.arange(len(encoded))
    texts = {rule: sheet.texts(rule) for rule in sheet.spans}
    ids = [example.id for example in examples]
    write_json(folder.files.predictions, dict(zip(ids, texts[decode], strict=True)))
    write_json(folder.files.dev, to_squad(examples))

    iterations = len(next(iter(sheet.guesses.values())))
    guesses = np.array([sheet.guesses.get(q, [[-1, -1]] * iterations) for q in range(len(ids))])
    start, end = encoded.gold.T
    answers = {
        "id": ids,
        "document": [example.document for example in examples],
        "type": [question_type(example.question) for example in examples],
        "answerable": [bool(example.references) for example in examples],
        "passage_tokens": encoded.passage_length.tolist(),
        "answer_tokens": np.where(start >= 0, end - start + 1, 0).tolist(),
        "guesses": [encoded.characters(everyone, g).tolist() for g in guesses.transpose(1, 0, 2)],
        "rules": {
            rule: {
                "characters": encoded.characters(everyone, spans).tolist(),
                "f1": np.nan_to_num(score_answers(texts[rule], examples)[:, 1]).tolist(),
            }
            for rule, spans in sheet.spans.items()
        },
    }
    write_json(folder.files.answers, answers)
    rules = {rule: summarize(texts[rule], examples) for rule in texts}
    return {**rules[decode], "decode": decode, "rules": rules}
