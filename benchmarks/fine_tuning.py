"""`model=encoder` beside `transformers`' Trainer, with the same model, questions and precision."""

import contextlib
import io
from typing import Any

import numpy as np

from benchmarks.harness import RUN, Bench, Rows, call
from qa_lightning.data.examples import Example, to_squad
from qa_lightning.storage import read_json, write_json

_MODEL, _BATCH, _STEPS = "cross-encoder/ms-marco-MiniLM-L6-v2", 32, 25


def _ours(bench: Bench, examples: list[Example]) -> float:
    train, dev, out = bench.scratch / "train.json", bench.scratch / "dev.json", bench.folder()
    write_json(train, to_squad(examples))
    write_json(dev, to_squad(bench.data.dev.examples[:8]))
    data = ["data=files", f"data.train={train}", f"data.dev={dev}", f"data.batch_size={_BATCH}"]
    model = ["model=encoder", f"model.pretrained={_MODEL}"]
    call(*RUN, *bench.overrides(), *model, *data, f"out={out}")
    return read_json(out / "metrics.json")["train_seconds"]


def _theirs(bench: Bench, examples: list[Example]) -> float:
    """At its best: batches grouped by length and padded to their longest, and fused AdamW."""
    import transformers

    transformers.logging.set_verbosity_error()
    tokenizer = transformers.AutoTokenizer.from_pretrained(_MODEL)
    model: Any = transformers.AutoModelForQuestionAnswering.from_pretrained(
        _MODEL, num_labels=2, hidden_dropout_prob=0, attention_probs_dropout_prob=0
    )
    model.get_input_embeddings().requires_grad_(False)
    rows = []
    for example in examples:
        pieces = tokenizer(example.question, example.passage, truncation="only_second")
        start, end = example.spans[0]
        first, last = (pieces.char_to_token(at, sequence_index=1) or 0 for at in (start, end - 1))
        rows.append({**pieces, "start_positions": first, "end_positions": last})
    arguments = transformers.TrainingArguments(
        str(bench.folder()), per_device_train_batch_size=_BATCH, num_train_epochs=1,
        train_sampling_strategy="group_by_length", optim="adamw_torch_fused",
        bf16=bench.precision == "bf16-mixed", use_cpu=bench.device == "cpu",
        save_strategy="no", report_to="none", disable_tqdm=True,
    )  # fmt: skip
    trainer = transformers.Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer)
    with contextlib.redirect_stdout(io.StringIO()):
        return trainer.train().metrics["train_runtime"]


def against_trainer(bench: Bench) -> Rows:
    """One pass over a sample of train. Neither's start-up is counted."""
    train = bench.data.train.examples
    chosen = np.random.default_rng(0).choice(len(train), _BATCH * _STEPS, replace=False)
    examples = [train[index] for index in chosen]
    ours, theirs = (len(examples) / way(bench, examples) for way in (_ours, _theirs))
    yield (
        f"Fine-tuning {_MODEL} on {len(examples):,} questions",
        f"{ours:.1f} questions/s, {ours / theirs:.2f}x the Trainer's {theirs:.1f}",
    )
