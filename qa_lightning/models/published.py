"""`hf:NAME`: an extractive model that somebody else trained and published."""

from qa_lightning.data.vectors import open_vectors
from qa_lightning.errors import UserError
from qa_lightning.models.pretrained import fetch_pretrained
from qa_lightning.models.stored import StoredModel

_ENCODER = "qa_lightning.models.encoder.Encoder"


def load_published(name: str) -> StoredModel:
    definition, weights, has_head = fetch_pretrained(name)
    if not has_head:
        raise UserError(
            f"{name} was not trained to answer questions: fine-tune it with model=encoder "
            f"model.pretrained={name}."
        )
    model = {"pretrained": name, "dropout": 0.1, "freeze_embeddings": True}
    # What `init_from` takes over. Such models have nearly always been trained on SQuAD.
    settings = {
        "model": {"name": "encoder", "_target_": _ENCODER, **model},
        "embeddings": {"name": "none", "dim": 0, "trainable": False, "trainable_words": None},
        "loss": {"name": "cumulative"},
        "optim": {
            "name": "adamw",
            "lr": 3e-5,
            "weight_decay": 0.01,
            "clip": 1.0,
            "warmup": 0.1,
            "decay": 0.9,
        },
        "data": {"name": "squad"},
    }
    arguments = {
        **model,
        "definition": definition,
        "vectors": open_vectors("none").recipe,
        "declines": True,
    }
    weights = {f"transformer.{key}": weight for key, weight in weights.items()}
    return StoredModel(
        _ENCODER, arguments, "bf16-mixed", {"settings": settings, "published": True}, weights
    )
