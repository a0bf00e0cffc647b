"""A damaged run costs one sentence, and the report on the others goes on."""

import gzip
import json
import random
import shutil
from pathlib import Path

import pytest
import yaml

from qa_lightning.report import page
from qa_lightning.report.system import load_systems
from qa_lightning.runs.run import Run

FILES = ("run.json", "config.yaml", "curve.csv", "metrics.json", "answers.json.gz", "dev.json.gz")
STRANGE = (None, [], {}, "", "text", -1, 1e308, 10**30, float("nan"), True, [[]], {"a": {}}, [1])


def altered(value, random):
    """One part of it, at any depth, removed or replaced."""
    if not (isinstance(value, dict | list) and value) or random.random() < 0.1:
        return random.choice(STRANGE)
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if random.random() < 0.2:
        del value[key]
    else:
        value[key] = altered(value[key], random)
    return value


def damage(path, random):
    content = path.read_bytes()
    place, way = random.randrange(len(content)), random.random()
    if way < 0.1:
        content = content[:place]
    elif way < 0.2 or path.suffix == ".csv":
        noise = random.choice((random.randbytes(3), b"nan", b"inf", b",", b"\n", b"1e999", b"${x}"))
        content = content[:place] + noise + content[place + 1 :]
    elif path.suffix == ".yaml":
        content = yaml.dump(altered(yaml.load(content, yaml.CSafeLoader), random)).encode()
    elif path.suffix == ".gz":
        content = gzip.compress(
            json.dumps(altered(json.loads(gzip.decompress(content)), random)).encode()
        )
    else:
        content = json.dumps(altered(json.loads(content), random)).encode()
    path.write_bytes(content)


@pytest.mark.parametrize("name", FILES)
def test_any_damage_gives_a_result_or_a_sentence(name, fake, monkeypatch, request):
    """`pytest -s` runs this at length."""
    whole = Run(fake(60, "table1=row01", size=20))
    original = fake(70, "table1=row02", size=20, metrics={"extra": {"mine": 1.0}})
    if name != "curve.csv":  # drawing is slow, and only the curve can upset it
        monkeypatch.setattr(page, "curve_charts", lambda systems: [])
    monkeypatch.setattr(page, "difference_chart", lambda systems: None)
    monkeypatch.setattr(page, "render", lambda *_, **values: repr(values.get("no_cases")))
    at_length = request.config.getoption("capture") == "no"
    for seed in range((4 if name == "curve.csv" else 12) * (20 if at_length else 1)):
        copy = Path(shutil.copytree(original, f"copy{seed}"))
        damage(copy / name, random.Random(f"{name}{seed}"))
        systems = load_systems([whole, Run(copy)])
        assert any(system.runs == [whole] for system in systems)
        assert len(systems) + len(systems.left_out) == 2
        for sentence in systems.left_out:
            assert str(copy / name) in sentence and "\n" not in sentence
        no_cases = page.write_report(Path("out"), systems).read_text()
        assert no_cases == "None" or str(copy / name) in no_cases


def test_the_command_names_the_file_and_reports_the_rest(fake, command):
    fake(60, "table1=row01")
    lost, wrong = fake(50, "table1=row02"), fake(40, "table1=row06")
    (lost / "answers.json.gz").unlink()
    shutil.copy("sweep/run0/answers.json.gz", wrong)
    (fake(30, "table1=row02", size=20) / "config.yaml").unlink()
    printed = command("report", "sweep")
    assert "sweep/run3/config.yaml is missing" in printed
    for text in (printed, Path("sweep/report.html").read_text()):
        assert "60.0" in text and "50.0" not in text and "40.0" not in text
        assert "sweep/run1/answers.json.gz" in text and "sweep/run2/answers.json.gz" in text
    assert "answers.json.gz" in command("report", lost, status=1)
