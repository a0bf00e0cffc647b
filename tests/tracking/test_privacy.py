"""Nothing that names the user, the machine or their files reaches W&B."""

import getpass
import socket
import sys

from hypothesis import given
from hypothesis import strategies as st

from qa_lightning.tracking.privacy import public_group, public_value
from qa_lightning.tracking.wandb_keys import Description
from tests.tracking.driving import assert_has_one_whole_run, run_whole, toy_job


def test_no_path_column_host_or_user_is_sent(server, command, monkeypatch, tmp_path):
    monkeypatch.delenv("WANDB__DISABLE_STATS")
    monkeypatch.setattr(sys, "argv", ["secret.py", "data.train=secret.csv"])
    monkeypatch.setattr(socket, "gethostname", lambda: "secret-host")
    monkeypatch.setenv("LOGNAME", "secret-user")
    assert getpass.getuser() == "secret-user"
    for mode in ("online", "offline"):
        job = toy_job(out=f"secret/{mode}", group="secret-abc123", mode=mode)
        job.settings.data.train = job.settings.init_from = "/home/secret/secret.csv"
        job.settings.model |= {
            "_target_": "secret_module.Mine",
            "pretrained": "secret/bert",
            "files": ["secret.txt", {"secret": 1}],
            "weights": {"secret.csv": 2, "secret": 3},
        }
        job.settings.teacher, job.settings.data.no_answer = "runs/secret", "secret"
        job.settings.callbacks = {"saver": {"_target_": "secret.Saver", "dirpath": "/secret"}}
        job.overrides |= {
            "data.train": "secret.csv",
            "data.columns.context": "secret",
            "model.weights.secret": "3",
            "callbacks": "secret file",
        }
        server.runs.clear()
        run_whole(job)
        command("sync", "secret")
        run = assert_has_one_whole_run(server)
        assert run.config["settings"]["model/_target_"] == "Mine" and run.config["rate"] > 0
    for private in ("secret", str(tmp_path), sys.executable):
        assert [request for request in server.received if private in request] == []


PUNCTUATED = st.text("ab1_-./=,[] é")


@given(PUNCTUATED, PUNCTUATED, st.sampled_from(["teacher", "model.name.x", "callbacks.a.dirpath"]))
def test_any_text_of_the_users_is_hidden_and_stays_distinct(before, after, key):
    text = f"{before}secret{after}"
    assert "secret" not in repr([public_value(key, text), public_value(key, [[text]])])
    assert "secret" not in public_group(f"{text}-abc123") + public_group(f"demo-{text}")
    assert public_value(key, text) != public_value(key, text + "2")


def test_numbers_our_own_words_labels_and_revealed_settings_pass():
    for key, value in {
        "optim.lr": 0.5,
        "model.encoder": "plain",
        "model.strategies": ["max", "mean"],
        "trainer.precision": "bf16-mixed",
        "model.name": "my_reader",
    }.items():
        assert public_value(key, value) == value
    assert public_value("model.pretrained", "me/bert", ["model.pretrained"]) == "me/bert"
    assert public_value("data.columns.context", "plain") != "plain"
    assert public_value("model.name", "/home/me/bert").startswith("hidden-")


def test_a_revealed_setting_is_in_the_config_and_the_name():
    job = toy_job(reveal=["model.pretrained"])
    job.settings.model["pretrained"] = job.overrides["model.pretrained"] = "me/bert"
    about = Description.of_job(job)
    assert about.config()["settings"]["model/pretrained"] == "me/bert"
    assert "model.pretrained=me/bert" in about.default_name()


def test_only_seeds_share_a_system_even_under_one_name():
    jobs = [toy_job(), toy_job(seed=1), toy_job(), toy_job()]
    jobs[2].settings.optim.lr /= 2
    jobs[3].fingerprints = {"train": "other data"}
    for job in jobs:
        job.settings.name = "idea"
    first, *others = (Description.of_job(job).config()["system"] for job in jobs)
    assert first.startswith("idea") and [other == first for other in others] == [True, False, False]


def test_a_model_needs_no_hidden_size_and_no_word_vectors():
    settings = toy_job().settings.model_dump() | {"model": {"name": "own"}, "embeddings": None}
    config = Description(settings, ["own"], {}).config()
    assert (config["model"], config["l"], config["d"]) == ("own", None, None)
