"""Static word vectors of any width, from the input embeddings of a general pretrained model."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from tokenizers import Tokenizer

from qa_lightning.data.scripts import PieceScripts
from qa_lightning.data.vectors.base import VECTOR_LENGTH, StoredVectors, mapped_arrays
from qa_lightning.errors import UserError
from qa_lightning.storage import cached, digest, fingerprint, read_json, write_bytes

DEFAULT_MODEL = "distilbert/distilbert-base-uncased"
_EMBEDDING_KEYS = ("word_embeddings.weight", "wte.weight", "embed_tokens.weight", "shared.weight")
_CHUNK_WORDS = 20_000


def _model_file(model: str, name: str) -> Path:
    if Path(model).is_dir():
        return Path(model, name)
    import huggingface_hub as hub

    try:
        if isinstance(found := hub.try_to_load_from_cache(model, name), str):
            return Path(found)
        # With no network this fails at once, where the download would retry for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(model, name))
        return Path(hub.hf_hub_download(model, name))
    except Exception as error:  # the hub's errors share no base class
        raise UserError(
            f"Could not get {name} of {model} from the Hugging Face hub ({type(error).__name__}): "
            "put its model.safetensors and tokenizer.json in a folder and set "
            "embeddings.model=FOLDER, or try `make demo`, which needs no download."
        ) from None


def _principal_pieces(weights: Path, dim: int) -> np.ndarray:
    """The centred word-piece matrix, projected on its first principal components."""
    import torch

    try:
        with safe_open(weights, "pt") as file:
            keys = list(file.keys())
            if any("qa_outputs" in key for key in keys):
                raise UserError(
                    f"{weights} was tuned for question answering, so its vectors could leak "
                    "the answers: use a general model."
                )
            if not (key := next((key for key in keys if key.endswith(_EMBEDDING_KEYS)), None)):
                raise UserError(f"{weights} holds no input embeddings.")
            pieces = file.get_tensor(key).double()
    except SafetensorError as error:
        raise UserError(f"{weights} is damaged ({error}).") from None
    if dim > pieces.shape[1]:
        raise UserError(f"embeddings.dim is {dim}, but this model has only {pieces.shape[1]}.")
    pieces = pieces - pieces.mean(0)
    components = torch.linalg.eigh(pieces.T @ pieces).eigenvectors.flip(1)[:, :dim]
    # A component's sign is arbitrary; fixing it makes a rebuild give the same vectors anywhere.
    components *= components.gather(0, components.abs().argmax(0, keepdim=True)).sign()
    return (pieces @ components).half().numpy()


class HubVectors(StoredVectors):
    """A word is the sum of its pieces, scaled to a fixed length."""

    def __init__(self, path: Path, recipe: dict[str, Any]) -> None:
        super().__init__(path, recipe)
        self._arrays = mapped_arrays(path)
        self.pieces = self._arrays["pieces"]
        self.tokenizer = Tokenizer.from_str(self._arrays["tokenizer"].tobytes().decode())
        self._scripts = PieceScripts(self.tokenizer)

    @classmethod
    def build(cls, model: str, dim: int) -> Self:
        if (folder := Path(model).expanduser()).is_dir():
            model = str(folder.resolve())
        tokenizer = _model_file(model, "tokenizer.json")
        weights = _model_file(model, "model.safetensors")
        key = digest(fingerprint(weights), fingerprint(tokenizer), dim)
        recipe = {
            "name": "hub", "dim": dim, "model": model, "fingerprint": key, "has_unknown": False,
        }  # fmt: skip

        def convert() -> bytes:
            unpadded = {**read_json(tokenizer), "padding": None}
            definition = np.frombuffer(json.dumps(unpadded).encode(), np.uint8)
            return save({"pieces": _principal_pieces(weights, dim), "tokenizer": definition})

        return cached(cls.cache_name(key), convert, lambda path: cls(path, recipe))

    def covers(self, script: str, words: Sequence[str]) -> bool:
        return self._scripts.covers(script)

    def lookup(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        table = np.empty((len(words), self.dim), np.float16)
        for first in range(0, len(words), _CHUNK_WORDS):
            chunk = slice(first, first + _CHUNK_WORDS)
            # Byte-level tokenizers mark a word's start by its space; the others ignore it.
            spaced = [" " + word.encode(errors="replace").decode() for word in words[chunk]]
            pieces = [e.ids for e in self.tokenizer.encode_batch(spaced, add_special_tokens=False)]
            sums = np.zeros((len(pieces), self.dim), np.float32)
            having: Any = range(len(pieces))
            for place in range(max(map(len, pieces))):
                having = [word for word in having if len(pieces[word]) > place]
                sums[having] += self._rows([pieces[word][place] for word in having])
            lengths = np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-12)
            table[chunk] = sums / lengths * VECTOR_LENGTH
        return table, np.ones(len(words), bool)

    def _rows(self, pieces: list[int]) -> np.ndarray:
        rows, steps = self.pieces[pieces], self._arrays.get("steps")
        return rows if steps is None else rows * steps[pieces]

    def export_small(self, folder: Path, max_words: int | None = None) -> dict[str, Any]:
        """Each piece as int8 multiples of its own step, in half the space."""
        pieces = self._rows(list(range(len(self.pieces)))).astype(np.float32)
        steps = np.abs(pieces).max(1, keepdims=True).clip(1e-12) / 127
        arrays = {
            **self._arrays,
            "pieces": (pieces / steps).round().astype(np.int8),
            "steps": steps,
        }
        key = digest(self.recipe["fingerprint"], "int8")
        write_bytes(folder / self.cache_name(key), save(arrays))
        return {**self.recipe, "fingerprint": key, "int8": True}
