from pathlib import Path

import pytest
from hydra import compose, initialize_config_dir
from hypothesis import given, settings
from hypothesis import strategies as st

from qa_lightning.config import CONF_DIR, papers
from qa_lightning.config.command_line import overrides_first, quote_paths
from qa_lightning.config.settings import flatten
from qa_lightning.data.downloads import SQUAD_CHECKSUMS
from tests.helpers import job_of

MODELS = sorted(path.stem for path in (CONF_DIR / "model").iterdir())


def config(*overrides):
    return job_of(*overrides).settings.model_dump()


@pytest.mark.parametrize(
    "group", ["model", "embeddings", "loss", "decode", "logger", "data", "budget"]
)
def test_every_choice_builds_and_shows_its_name(group):
    for choice in (path.stem for path in (CONF_DIR / group).iterdir()):
        needs = (
            ["data.train=a.csv"] * (choice == "files")
            + ["embeddings.dim=300"]
            + ["model=encoder"] * (choice == "none")
        )
        assert config(f"{group}={choice}", *needs)[group]["name"] == choice


@pytest.mark.parametrize("row", papers.TABLE1)
def test_each_row_is_as_printed(row):
    values = config(f"table1=row{row:02}")
    assert [flatten(values)[key] for key in papers.ROW_KEYS] == list(papers.TABLE1[row][:6])
    assert papers.published(values, SQUAD_CHECKSUMS).f1 == papers.TABLE1[row][-1]
    assert papers.departures(values) == []


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("table1=row08", {"embeddings.name": "glove_840b", "embeddings.dim": 300}),
        ("table1=row08 embeddings=hub", {"embeddings.name": "hub", "embeddings.dim": 300}),
        ("table1=row02 loss=weighted", {"loss.name": "weighted"}),
        ("table1=row13 budget=cpu", {"model.pool": 4, "model.hidden": 50, "trainer.max_epochs": 1}),
        ("budget=cpu model.pool=2 data.batch_size=5", {"model.pool": 2, "data.batch_size": 5}),
        ("model=mpcm", {"embeddings.dim": 100, "model.dropout": 0.2, "trainer.max_epochs": 4}),
        (
            "model=mpcm_full embeddings.dim=50",
            {"embeddings.name": "glove_6b", "model.filter": True},
        ),
        ("table1=row08 data=toy", {"embeddings.name": "random"}),
        *((f"model={model} budget=cpu", {"data.batch_size": 32}) for model in MODELS),
    ],
)
def test_precedence(overrides, expected):
    assert expected.items() <= flatten(config(*overrides.split())).items()


@pytest.mark.parametrize(
    ("overrides", "f1"),
    [
        ("model=mpcm", 61.27), ("model=dcn", 75.6), ("model=mpcm_full", 75.8), ("budget=cpu", 59.2),
        ("table1=row08 trainer.max_epochs=12", 63.8), ("table1=row01 model.hidden=50", None),
        ("model=mpcm model.dropout=0.7", None), ("model=dcn_fast", None), ("data=toy", None),
    ],
)  # fmt: skip
def test_a_paper_figure_is_given_only_for_its_own_experiment(overrides, f1):
    values = config(*overrides.split())
    assert getattr(papers.published(values, SQUAD_CHECKSUMS), "f1", None) == f1
    assert papers.published(values, {"dev": "another file"}) is None


def test_folders_are_named_after_settings_alone():
    first = job_of("optim.lr=0.01", "table1=row02", "logger=csv", "model=fc_dcn", "budget=cpu")
    assert first.name == job_of("budget=cpu", "seed=0", "table1=row02", "optim.lr=0.01").name
    assert first.name == "row02_budget-cpu_optim.lr-0.01_seed-0"


@pytest.mark.parametrize(
    ("overrides", "sentence"),
    [
        ("modle.hidden=3", "There is no setting modle.hidden; did you mean model.hidden?"),
        ("+modle.h=3", "There is no setting modle."),
        ("+model.hiden=3", "There is no setting model.hiden."),
        ("model=mpcm model.pool=4", "The chosen model has no setting model.pool."),
        ("model=bert", "There is no model=bert: choose from builtin_fast, dcn"),
        ("model.hidden=51", "model.hidden must be even"),
        ("model.hidden=0", "model.hidden can't be 0"),
        ("model.dropout=1", "model.dropout can't be 1"),
        ("model.hidden=50,100", "add -m"),
        ("model.encoder=fancy", "model.encoder can't be 'fancy'"),
        ("optim.lr=fast", "optim.lr can't be 'fast'"),
        ("embeddings.dim=64", "glove_6b has no vectors of width 64"),
        ("table1=row01 model=mpcm", "rows are for model=fc_dcn"),
        ("data=files", "data=files needs data.train"),
        ("data=files data.train=año [1].csv", "No such file or directory: año [1].csv"),
        ("data=toy embeddings=file", "needs embeddings.path"),
        (
            "data=toy embeddings=file embeddings.path=v.txt embeddings.dim=9",
            "these vectors have width 2",
        ),
        ("-m data=toy model.hidden=8,9", "must be even"),
        ("-m data=toy trainer.devices=2", "can't run inside a multirun"),
        ("-m data=toy table1=glob(none*)", "The sweep has no jobs."),
        ("-m data=toy trainer.threads=1,2", "would share the folder"),
    ],
)
def test_a_mistake_stops_before_training_with_one_sentence(overrides, sentence, train):
    Path("v.txt").write_text("a 1.5 2.5\n")
    printed = train(
        *(part.replace("\0", " ") for part in overrides.replace(" [", "\0[").split()), status=1
    )
    assert sentence in printed and printed.count("\n") == 1
    assert not Path("runs").exists()


@settings(max_examples=25)
@given(
    st.text("aé ~=[],'\"\\${}:0", min_size=1, max_size=8).filter(lambda text: text[0] not in "'\"")
)
def test_any_path_passes_through_hydra_unchanged(path):
    with initialize_config_dir(str(CONF_DIR), version_base="1.3"):
        assert compose(None, ["+out=null", *quote_paths([f"out={path}"])]).out == path


@pytest.mark.parametrize(
    ("name", "jobs"),
    [
        ("table1", 13),
        ("main", 3),
        ("mpcm", 2),
        ("mpcm_overfitting", 5),
        ("ablations", 18),
        ("demo", 14),
    ],
)
def test_shipped_sweeps_list_their_jobs_without_touching_anything(name, jobs, command, data_dir):
    assert command("sweep", name, "--dry-run").count("not started") == jobs
    assert not list(Path().iterdir())


def test_seeds_cross_a_sweep_and_arguments_replace_its_own(command):
    printed = command("sweep", "table1", "--dry-run", "seed=0,1,2", "table1=row02,row05")
    assert printed.count("not started") == 6 and "row05_seed-2" in printed


def test_flags_may_stand_among_the_overrides():
    typed = ["model=mpcm", "-m", "+a=1", "--config-dir", "lr=2", "~b", "--cfg=job", "seed=0,1"]
    assert overrides_first(typed) == [
        *("model=mpcm", "+a=1", "~b", "seed=0,1"),
        *("-m", "--config-dir", "lr=2", "--cfg=job"),
    ]
