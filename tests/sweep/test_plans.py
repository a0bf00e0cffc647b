"""What a sweep decides before and between its jobs. Nothing is trained here."""

import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hydra import compose, initialize, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hypothesis import given
from hypothesis import strategies as st
from optuna.distributions import FloatDistribution

from qa_lightning.config import CONF_DIR
from qa_lightning.runs.stopping import ClusterRequests, Stopped
from qa_lightning.sweep import local
from qa_lightning.sweep.space import described, distribution, rounded

SEARCH = "hydra/sweeper=optuna"
LR = "optim.lr=interval(0.001,0.1)"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("interval(1,5)", (1.0, 5.0, None, False)),
        ("tag(log,interval(1e-4,1))", (0.0001, 1.0, None, True)),
        ("int(interval(1,5))", (1, 5, 1, False)),
        ("tag(log,int(interval(1,64)))", (1, 64, 1, True)),
        ("range(1,5)", (1, 4, 1, False)),
        ("range(10,0,-4)", (2, 10, 4, False)),
        ("range(0,0.4,0.1)", (0.0, 0.3, 0.1, False)),
        ("range(0.1,0.4,0.1)", (0.1, 0.3, 0.1, False)),
        ("b,a,b", (["a", "b"],)),
        ("shuffle(choice(2,1,true))", (["1", "2", "True"],)),
        ("[max,mean],'a b'", (["'a b'", "[max,mean]"],)),
    ],
)
def test_hydras_syntax_gives_the_space_that_it_names(text, expected):
    among = distribution(OverridesParser.create().parse_override(f"key={text}"))
    assert repr(tuple(described(among).values())) == repr(expected)


@given(st.floats(1e-9, 1e3), st.floats(1e-6, 1e6), st.floats(0, 1), st.booleans())
def test_rounding_keeps_a_value_in_its_interval_and_moves_it_little(low, width, share, log):
    among = FloatDistribution(low, low + width, log=log)
    value = min(low + width * share, among.high)
    near = rounded(value, among)
    assert low <= near <= among.high
    assert abs(near - value) <= 1e-3 * (min(value, width) if log else width)


@pytest.mark.parametrize(
    ("overrides", "sentence"),
    [
        ("name=a,b", "differ only in name would share the folder"),
        (LR, "add hydra/sweeper=optuna"),
        ("hydra.sweeper.jobs_per_gpu=0", "must be at least 1"),
        (SEARCH, "needs values to try"),
        (f"{SEARCH} name=a,b", "name changes no result"),
        (f"{SEARCH} data.holdout=0.1,0.2", "must share their data"),
        (f"{SEARCH} optim.lrr=interval(1,2)", "did you mean optim.lr?"),
        (f"{SEARCH} loss=last,wieghted", "There is no loss=wieghted"),
        (f"{SEARCH} model.hidden=7,9", "must be even"),
        (f"{SEARCH} optim.lr=interval(2,1)", "the lower first"),
        (f"{SEARCH} optim.lr=tag(log,interval(0,1))", "must start above 0"),
        (f"{SEARCH} optim.lr=tag(lgo,interval(1,2))", "only an interval takes a tag"),
        (f"{SEARCH} {LR} +hydra.sweeper.sampler._target_=a.B", "can't take the class a.B"),
        (f"{SEARCH} {LR} hydra.sweeper.direction=minimize", "would choose the worst trial"),
    ],
)
def test_a_mistake_stops_a_sweep_with_one_sentence(overrides, sentence, train):
    printed = train("-m", "data=toy", *overrides.split(), status=1)
    assert sentence in printed and printed.count("\n") == 1
    assert not list(Path().iterdir())


def test_jobs_of_one_name_have_folders_of_their_own(train):
    printed = train("-m", "data=toy", "name=mine", "optim.lr=1,2", "hydra.sweeper.dry_run=true")
    assert len({line for line in printed.splitlines() if "not started" in line}) == 2


def test_another_optuna_plugin_keeps_its_place_in_other_programs_and_yields_it_in_ours():
    ConfigStore.instance().store("optuna", {"_target_": "theirs"}, "hydra/sweeper")
    Plugins.instance()._initialize()  # imports our plugin, as any Hydra program does
    with initialize(None, version_base="1.3"):
        assert compose(None, [SEARCH], True).hydra.sweeper._target_ == "theirs"
    with initialize_config_dir(str(CONF_DIR), version_base="1.3"):
        assert compose("config", [SEARCH], True).hydra.sweeper.metric == "dev/f1"


def test_jobs_are_not_copies_of_a_process_that_has_started_numbas_threads(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setitem(sys.modules, "numba", SimpleNamespace(threading_layer=lambda: "omp"))
    assert local.start_method() == "forkserver"


def test_on_a_cluster_sigterm_saves_sigusr2_requeues_and_sigint_stops(monkeypatch):
    requeued, handlers = [], {}
    monkeypatch.setattr(signal, "getsignal", lambda _: lambda *_: requeued.append(True))
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)
    requests = ClusterRequests(lambda: 0)
    requests.defer()

    def hear(*numbers):
        for number in numbers:
            handlers[number](number, None)
        requests.honour(requests.pending())

    hear(signal.SIGTERM)
    assert not requeued and not requests.pending()
    hear(signal.SIGUSR2, signal.SIGTERM)
    assert requeued
    with pytest.raises(Stopped):
        hear(signal.SIGINT, signal.SIGTERM)
