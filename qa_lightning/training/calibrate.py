"""Fits a trained model's calibration on the questions that were held out for it."""

import numpy as np
import torch

from qa_lightning.data.batches import Source
from qa_lightning.data.order import scoring_groups
from qa_lightning.models import predictions
from qa_lightning.models.base import SpanModel
from qa_lightning.spans.confidence import Calibration
from qa_lightning.spans.official import score_answers
from qa_lightning.spans.scores import Distributions


@torch.no_grad()
def calibrate(
    model: SpanModel, source: Source, unanswerable_share: float | None = None
) -> Calibration:
    encoded, columns = source.encoded, []
    labelled = np.array([example.labelled for example in encoded.examples])
    for questions in scoring_groups(encoded, None, labelled, source.windowing):
        found = Distributions.of(predictions.read(model.eval(), source, questions))
        spans = predictions.decode(
            model.rules[model.decode], found, encoded, questions, model.max_answer_tokens, False
        )
        examples = [encoded.examples[question] for question in questions]
        texts = predictions.span_texts(encoded, questions, spans)
        _, f1 = score_answers(texts, examples, v2=True).T
        unanswerable = [example.unanswerable for example in examples]
        span, presence = predictions.evidence(found, np.arange(len(questions)), spans)
        columns.append(np.stack([span, presence, f1, unanswerable])[:, np.isfinite(span)])
    span, presence, f1, lacking = np.concatenate(columns, 1)
    return Calibration.fit(span, presence, f1, lacking, unanswerable_share)
