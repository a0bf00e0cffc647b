"""However a stored reader is damaged, the outcome is an answer or a `UserError`.

QA_DAMAGE_ROUNDS=3000 runs these at length.
"""

import copy
import json
import os
import random
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from qa_lightning import Reader
from qa_lightning.errors import UserError
from qa_lightning.models.export import export_reader

OLD = Path(__file__).parents[1] / "fixtures" / "format-1"
ROUNDS = int(os.environ.get("QA_DAMAGE_ROUNDS", 25))
ODD_VALUES = [None, [], {}, "", "x", -1, 0, 1.5, True, [[1]], {"a": None}, "9" * 30]


def damaged_bytes(content, generator):
    place = generator.randrange(len(content))
    return generator.choice([
        content[:place],
        content[:place] + bytes(400) + content[place + 400 :],
        content[:place] + generator.randbytes(1) + content[place + 1 :],
        content[:place] + content[place + generator.randint(1, 40) :],
        b"[" * 100_000,
    ])  # fmt: skip


def damaged_json(value, generator):
    if not (isinstance(value, dict) and value) or generator.random() < 0.1:
        return generator.choice(ODD_VALUES)
    value, key = copy.copy(value), generator.choice(sorted(value))
    if generator.random() < 0.2:
        del value[key]
    else:
        value[key] = damaged_json(value[key], generator)
    return value


def use(reader):
    return Reader.load(reader).answer("Where does Ada live?", "Ada lives in Lima.", top_k=2)


def test_a_manifest_of_format_1_with_any_value_changed(tmp_path):
    folder, generator = shutil.copytree(OLD / "export", tmp_path / "export"), random.Random(0)
    manifest, refused = json.loads((folder / "reader.json").read_text()), 0
    for number in range(4 * ROUNDS):
        arguments = {**manifest, "arguments": damaged_json(manifest["arguments"], generator)}
        changed = arguments if number % 2 else damaged_json(manifest, generator)
        (folder / "reader.json").write_text(json.dumps(changed))
        try:
            use(folder)
            if number % 8 == 0:  # slower, and it reads the rest of the manifest
                export_reader(folder, tmp_path / str(number))
        except UserError as error:
            refused += 1
            assert "\n" not in str(error)
    assert refused > ROUNDS


@pytest.mark.parametrize(
    "name", ["reader.json", "weights.safetensors", "seen.safetensors", "best.ckpt"]
)
def test_damaged_bytes_never_change_an_answer(name, tmp_path, toy_run):
    export_reader(toy_run, folder := tmp_path / "export")
    shutil.copy(OLD / "run/best.ckpt", folder)
    reader = folder / name if name.endswith(".ckpt") else folder
    content, expected, generator = (folder / name).read_bytes(), use(reader), random.Random(0)
    for _ in range(ROUNDS):
        (folder / name).write_bytes(damaged_bytes(content, generator))
        with suppress(UserError):
            assert use(reader) == expected
