"""Writes a trained model as a folder that needs nothing else, with its model card."""

from pathlib import Path
from typing import Any

import safetensors.torch

from qa_lightning.errors import UserError
from qa_lightning.models.stored import EXPORT_FORMAT, MANIFEST, WEIGHTS, StoredModel
from qa_lightning.storage import atomic_folder, write_bytes, write_json, write_text

_CARD = """\
# {name}: an extractive question-answering reader

Made with qa_lightning. It answers with a slice of the passage, and always gives one, even when the
passage holds no answer.

```python
from qa_lightning import Reader

print(Reader.load("path/to/this/folder").answer("When?", "It opened in 1952."))
```

{facts}

The word vectors in this folder remain under their publisher's licence.
"""


def export_reader(run: Path, folder: Path, max_words: int | None = None) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder} is not empty: export to a new folder.")
    stored = StoredModel.load(run)
    vectors = stored.vectors()
    if max_words and not vectors.recipe["has_unknown"]:
        raise UserError(f"{vectors.recipe['name']} vectors have no list of words to shorten.")
    with atomic_folder(folder) as partial:
        arguments = {**stored.arguments, "vectors": vectors.export(partial, max_words)}
        manifest = _without_places({**vars(stored), "arguments": arguments, "weights": None})
        del manifest["weights"]
        write_json(partial / MANIFEST, {"format": EXPORT_FORMAT, **manifest}, 1)
        write_bytes(partial / WEIGHTS, safetensors.torch.save(stored.weights))
        write_text(partial / "README.md", _card(manifest))


def _without_places(value: Any) -> Any:
    """An export is made to be shared, so it keeps the names of local files and not their places."""
    if isinstance(value, dict):
        return {key: _without_places(item) for key, item in value.items() if key != "exported_to"}
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value


def _card(manifest: dict[str, Any]) -> str:
    about, recipe = manifest["about"], manifest["arguments"]["vectors"]
    settings = about.get("settings", {})
    kept = f", cut to the first {recipe['max_words']:,} words" if "max_words" in recipe else ""
    facts = [f"Vectors: {recipe['name']}, {recipe['dim']} dimensions, in half precision{kept}"]
    if settings:
        data = {"toy": "the synthetic toy corpus", "squad": "SQuAD v1.1 (CC BY-SA 4.0)"}
        start = ", starting from another reader" if settings["init_from"] else ""
        facts.append(
            f"Trained on {data.get(settings['data']['name'], 'its author’s own files')} "
            f"for {about['step']:,} steps{start}"
        )
    if scores := about.get("dev"):
        remarks = ", with these weights chosen on dev" * about["chosen_on_dev"]
        remarks += ", before the vocabulary was cut" * bool(kept)
        facts.append(
            f"Measured on that run's dev set: EM {scores['em']:.1f}, F1 {scores['f1']:.1f} "
            f"({manifest['arguments']['decode']}{remarks})"
        )
    name = settings.get("model", {}).get("name") or manifest["model_class"]
    return _CARD.format(name=name, facts="\n".join(f"- {fact}." for fact in facts))
