"""Keeps runs and comparisons in results/, and rewrites the README's and docs' tables from them."""

import argparse
import re
import shutil
from pathlib import Path

import numpy as np
from omegaconf import OmegaConf

from qa_lightning.data.examples import QUESTION_TYPES
from qa_lightning.errors import UserError, exit_on_user_error
from qa_lightning.report import notes, summary
from qa_lightning.report.claims import UNTESTED, verdicts
from qa_lightning.report.saved import saved_scores
from qa_lightning.report.statistics import same_weights_difference
from qa_lightning.report.system import System, load_systems
from qa_lightning.report.table import Table, markdown_text
from qa_lightning.runs.curve import read_curve
from qa_lightning.runs.run import Run, find_runs
from qa_lightning.storage import read_json, write_json, write_text

ROOT = Path(__file__).resolve().parent.parent
RESULTS, PAGE, README = ROOT / "results", ROOT / "docs" / "results.md", ROOT / "README.md"
_BLOCK = re.compile(r"(<!-- (\w+): ([\w./*+-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def keep(run: Run, target: Run) -> None:
    """Config, metrics, curve and per-question F1: no weights, and no text from the data."""
    write_text(target.files.config, OmegaConf.to_yaml({**run.config, "out": None}))
    for name in ("manifest", "metrics", "curve"):
        shutil.copyfile(getattr(run.files, name), getattr(target.files, name))
    answers = read_json(run.files.answers)
    answers = {key: column for key, column in answers.items() if key not in ("id", "guesses")}
    for rule, columns in answers["rules"].items():
        answers["rules"][rule] = {"f1": [round(f1, 1) for f1 in columns["f1"]]}
    write_json(target.files.answers, answers)


def routed_f1(systems: list[System]) -> tuple[np.ndarray, np.ndarray]:
    """Each question's F1 from the run that trained on every type, and from its own specialist."""
    f1 = {system.config["data"]["question_type"]: system.f1.mean(0) for system in systems}
    types = systems[0].column("type")
    return f1[None], np.select(
        [types == t for t in QUESTION_TYPES], [f1[t] for t in QUESTION_TYPES]
    )


def _specialists(systems: list[System]) -> Table:
    control, routed = routed_f1(systems)
    types, documents = systems[0].column("type"), systems[0].column("document")
    groups = {name: types == name for name in QUESTION_TYPES} | {"all": np.full(len(types), True)}
    rows = [
        [
            name,
            f"{control[own].mean():.1f}",
            same_weights_difference(routed[None, own], control[None, own], documents[own]),
        ]
        for name, own in groups.items()
    ]
    return Table(["Questions", "The control's F1", "The specialists' ΔF1 [95%]"], rows)


def _losses(systems: list[System]) -> Table:
    """Of each system's first seed. The training loss is the last half epoch's mean."""
    rows = []
    for system in systems:
        *curve, last = read_curve(system.finished[0].files.curve)
        late = [row for row in curve if row["epoch"] > last["epoch"] - 0.5 and "train/loss" in row]
        train = np.mean([row["train/loss"] for row in late])
        f1 = system.scores("f1", rule="best_span")[0]
        rows.append([system.label, f"{train:.2f}", f"{last['dev/loss']:.2f}", f"{f1:.1f}"])
    return Table(["Run", "Training loss", "Dev loss", "F1, best_span"], rows)


def _table(kind: str, systems: list[System]) -> Table:
    if kind == "losses":
        return _losses(systems)
    if kind == "specialists":
        return _specialists(systems)
    if kind == "rules":
        return summary.rules_table(systems[0])
    if kind == "verdicts":
        rows = [
            [v.claim, str(v), f"{'; '.join(v.evidence)}. {v.allows}"] for v in verdicts(systems)
        ]
        rows = [row for row in rows if row[1] != UNTESTED]
        return Table(["Claim", "Verdict", "Evidence (F1)"], rows)
    return summary.main_table(systems)


def _readers(folders: list[str]) -> Table:
    """The one system of each folder, beside its paper's figure if it has one."""
    rows = []
    for folder in folders:
        (system,) = load_systems(find_runs(RESULTS / folder))
        config, paper = system.config, system.paper
        pool = f", pool {config['model']['pool']}" if "pool" in config["model"] else ""
        rows.append([
            system.terms[0],
            f"{config['embeddings']['dim']}d, {config['trainer']['max_epochs']} epochs{pool}",
            len(system.finished),
            system.rule,
            *(f"{system.scores(name).mean():.1f}" for name in ("em", "f1")),
            f"{paper.em:.1f} / {paper.f1:.1f}" if paper else "",
            f"{system.scores('f1', rule='best_span').mean():.1f}",
        ])  # fmt: skip
    return Table(
        ["Reader", "Training", "Seeds", "Rule", "EM", "F1", "Paper", "F1, best_span"], rows
    )


def _saved(kind: str, folder: Path) -> str:
    """From `evaluate --json` files or `compare`'s scores.json; a headline has no intervals."""
    sections, damaged = saved_scores(folder)
    if damaged or not sections:
        raise UserError(" ".join(damaged) or f"{folder} holds no saved scores.")
    _, table, remarks = sections[-1 if kind in ("scores", "perturbations") else 0]
    if kind == "headline":
        table = table.without("ΔF1 [95%]")
        remarks = [remark for remark in remarks if remark.startswith(("±", "†", "‡", "Q/s"))]
    return table.markdown([] if kind == "scores" or not remarks else [" ".join(remarks)])


def _runs(pattern: str) -> list[Run]:
    """Those under a glob of results/. One that matches nothing is an error."""
    folders = sorted(RESULTS.glob(pattern)) or [RESULTS / pattern]
    return [run for folder in folders for run in find_runs(folder)]


def rewritten(page: str) -> str:
    """Fills each `<!-- KIND: FOLDER -->` ... `<!-- end -->` from results/FOLDER."""

    def fill(block: re.Match[str]) -> str:
        opening, kind, folder, closing = block.groups()
        if kind == "readers":
            return f"{opening}{_readers(folder.split('+')).markdown()}{closing}"
        if kind in ("scores", "comparison", "headline", "perturbations"):
            return f"{opening}{_saved(kind, RESULTS / folder)}{closing}"
        systems = load_systems(_runs(folder))
        if systems.left_out:
            raise UserError(" ".join(systems.left_out))
        text = _table(kind, systems).markdown()
        if kind in ("table", "rules"):
            remarks = [*notes.warnings(systems), *notes.notes(systems, rule=kind == "table")]
            text += f"\n{markdown_text(' '.join(remarks))}\n"
        return f"{opening}{text}{closing}"

    return _BLOCK.sub(fill, page)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.results", description=__doc__)
    parser.add_argument(
        "folders", nargs="*", type=Path, help="sweeps or outputs of compare, kept as results/NAME"
    )
    for folder in parser.parse_args().folders:
        kept = RESULTS / folder.resolve().name
        if (folder / "scores.json").exists():
            write_json(kept / "scores.json", read_json(folder / "scores.json"), 1)
            continue
        for run in find_runs(folder):
            if run.state == "finished":
                keep(run, Run(kept / run.path.name))
    for page in (PAGE, README):
        write_text(page, rewritten(page.read_text(encoding="utf-8")))


if __name__ == "__main__":
    with exit_on_user_error():
        main()
