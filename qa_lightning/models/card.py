"""An export's model card."""

from typing import Any

_CARD = """\
# {name}: an extractive question-answering reader

Made with qa_lightning. It answers with a slice of the passage, {declining}.

```python
from qa_lightning import Reader

print(Reader.load("path/to/this/folder").answer("When?", "It opened in 1952."))
```

{facts}

Word vectors and pretrained weights in this folder remain under their publisher's licence.
"""
_DATA = {
    "toy": "the synthetic toy corpus",
    "squad": "SQuAD v1.1 (CC BY-SA 4.0)",
    "squad2": "SQuAD v2.0 (CC BY-SA 4.0)",
}


def model_card(manifest: dict[str, Any]) -> str:
    about, arguments = manifest["about"], manifest["arguments"]
    settings, recipe = about.get("settings") or {}, arguments["vectors"]
    cut = f", cut to the first {recipe['max_words']:,} words" if "max_words" in recipe else ""
    facts = []
    if manifest["onnx"]:
        facts.append("It runs in int8 on ONNX Runtime")
    if recipe["dim"]:
        source = f" from {recipe['model']}" if "model" in recipe else ""
        width = "int8" if recipe.get("int8") else "half precision"
        facts.append(
            f"Vectors: {recipe['name']}{source}, {recipe['dim']} dimensions, in {width}{cut}"
        )
    if "pretrained" in arguments:
        facts.append(f"Pretrained model: {arguments['pretrained']}")
    if settings and "step" in about:
        start = ", starting from another reader" if settings.get("init_from") else ""
        data = _DATA.get(settings["data"]["name"], "its author’s own files")
        facts.append(f"Trained on {data} for {about['step']:,} steps{start}")
    if settings.get("teacher"):
        facts.append(f"Distilled from a teacher: {settings['teacher']}")
    if scores := about.get("dev"):
        remarks = ", with these weights chosen on dev" * bool(about.get("chosen_on_dev"))
        remarks += ", before the vocabulary was cut" * bool(cut)
        remarks += ", before it was turned to int8" * bool(manifest["onnx"])
        facts.append(
            f"Measured on that run's dev set: EM {scores['em']:.1f}, F1 {scores['f1']:.1f} "
            f"({arguments.get('decode', 'best_span')}{remarks})"
        )
    declining = "and always gives one, even when the passage holds no answer"
    return _CARD.format(
        name=settings.get("model", {}).get("name") or manifest["model_class"],
        declining="or declines if it finds no answer" if arguments.get("declines") else declining,
        facts="\n".join(f"- {fact}." for fact in facts),
    )
