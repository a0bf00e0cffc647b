"""A pretrained transformer as a reader."""

from typing import Any

import torch
from torch import Tensor

from qa_lightning.data.batches import Batch
from qa_lightning.data.pieces import PieceTokenizer
from qa_lightning.data.windows import Windowing
from qa_lightning.errors import UserError
from qa_lightning.layers.units import token_scores
from qa_lightning.models.base import Rate, SpanModel
from qa_lightning.models.pretrained import build_transformer, fetch_pretrained
from qa_lightning.spans.scores import SpanScores


class Encoder(SpanModel):
    """Any BERT-like model of `transformers`, with that library's extractive head.

    pretrained: a hub name or a folder.
    definition: its config and tokenizer. A stored reader has them, and so fetches nothing.
    """

    windowing = Windowing(spare_padding=0)
    tokens_per_pass = 8192
    loads_pretrained = True

    def __init__(
        self,
        pretrained: str,
        dropout: Rate = 0.0,
        freeze_embeddings: bool = True,
        definition: dict[str, Any] | None = None,
        **common: Any,
    ) -> None:
        super().__init__(**common)
        if self.predicts_length or self.word_dim:
            raise UserError("An encoder takes neither word vectors nor decode=length_prior.")
        weights = None
        if definition is None:
            definition, weights, _ = fetch_pretrained(pretrained)
            self.arguments["definition"] = definition
        config = definition["config"]
        self.transformer: Any = build_transformer(config, dropout)
        if weights:
            self.transformer.load_state_dict(weights)
        self.transformer.get_input_embeddings().requires_grad_(not freeze_embeddings)
        self.pieces = PieceTokenizer.of(definition)
        self._takes_types = config.get("type_vocab_size", 0) > 1

    def reads_script(self, script: str) -> bool:
        return self.pieces.covers(script)

    def piece_scores(self, ids: Tensor, types: Tensor, mask: Tensor | None = None) -> Tensor:
        """(sequences, pieces, 2), for the start and the end."""
        output = self.transformer(
            input_ids=ids,
            attention_mask=mask,
            **{"token_type_ids": types} if self._takes_types else {},
        )
        logits = torch.stack([output.start_logits, output.end_logits], 2).float()
        return logits - logits[:, :1]  # [CLS] stands for "no answer", whose score is zero here

    def forward(self, batch: Batch) -> SpanScores:
        pieces = self.pieces(batch.texts)
        scores = self.piece_scores(*(torch.from_numpy(part).to(self.device) for part in pieces[:3]))
        return self.single_guess(*token_scores(scores, pieces.offsets, batch, pieces.rows), batch)
