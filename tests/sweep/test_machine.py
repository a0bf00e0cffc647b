"""How many jobs run at once, and where. The GPUs here are made up."""

from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from qa_lightning import process
from qa_lightning.sweep import machine
from tests.fake_programs import programs as programs
from tests.helpers import job_of

GIB = 1 << 30


@pytest.fixture(scope="module")
def row():
    return job_of("table1=row09").settings


def slots(settings, free_gib, cores=64, memory_gib=512, **asked):
    gpus = {name: free and free * GIB for name, free in free_gib.items()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(process, "cores", lambda: cores)
        patch.setattr(machine, "_memory", lambda: memory_gib * GIB)
        return machine.plan_slots(settings, gpus, **asked)


@pytest.mark.parametrize(
    ("free_gib", "more", "expected"),
    [
        ({}, {"cores": 3}, [None] * 3),
        ({}, {"cores": 8, "memory_gib": 7}, [None] * 2),
        ({}, {"memory_gib": 1}, [None]),
        ({}, {"cores": 2, "at_once": 3}, [None] * 3),
        ({"a": 79}, {}, "a" * 13),
        ({"a": 79}, {"cores": 4}, "aaaa"),
        ({"a": 79}, {"memory_gib": 10}, "aaa"),
        ({"a": 23, "b": 11}, {}, "abaa"),
        ({"a": 1, "b": 15}, {}, "bb"),  # somebody else is using the first
        ({"a": 3, "b": 3}, {}, "ab"),
        ({"a": None, "b": 13}, {}, "abb"),
        ({"a": 79, "b": 79, "c": 79}, {"cores": 2}, "abc"),
        ({"a": 1, "b": 79}, {"cores": 1, "jobs_per_gpu": 2}, "abab"),
        ({"a": 79, "b": 79}, {"cores": 1, "at_once": 3}, "aba"),
    ],
)
def test_slots_by_hand(row, free_gib, more, expected):
    assert slots([row], free_gib, **more) == list(expected)


@pytest.mark.parametrize(
    "model", [{"pretrained": "bert-base"}, {"_target_": "mine.Reader"}, {"hidden": 400}]
)
def test_a_model_of_unknown_size_gets_a_whole_gpu_unless_told_otherwise(row, model):
    jobs = [row, row.model_copy(update={"model": row.model | model})]
    assert slots(jobs, {"a": 79, "b": 79}) == ["a", "b"]
    assert slots(jobs, {"a": 79}, jobs_per_gpu=2) == ["a", "a"]


@given(
    st.dictionaries(st.sampled_from("abcd"), st.integers(0, 140), min_size=1), st.integers(1, 64)
)
def test_no_gpu_is_shared_beyond_its_free_memory(row, free_gib, cores):
    jobs = Counter(slots([row], free_gib, cores))
    assert 1 <= jobs.total() <= max(cores, len(free_gib))
    assert all(count == 1 or 6 * count <= free_gib[name] for name, count in jobs.items())


def test_a_containers_memory_limit_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_CONTAINER_LIMIT", limit := tmp_path / "memory.max")
    whole = machine._memory()
    for text, expected in (("max\n", whole), ("1000\n", 1000)):
        limit.write_text(text)
        assert machine._memory() == expected


def cards(programs, monkeypatch, *names, modes=("Default, [N/A]",) * 3):
    """Card n has 10 (n + 1) GiB free."""

    def echo(rows):
        return "; ".join(f"echo '{n}, GPU-{n}abc, {row}'" for n, row in enumerate(rows))

    about = [f"{name}, 580.1, {10240 * (n + 1)}, 9.0" for n, name in enumerate(names)]
    script = f'case "$1" in *mode*) {echo(modes)};; *) {echo(about)};; esac'
    programs.add("nvidia-smi", script if names else "exit 9")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "_lazy_init", lambda: pytest.fail("CUDA was started"))
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.delenv("CUDA_DEVICE_ORDER", raising=False)


def free_gib(settings):
    return {name: free and free / GIB for name, free in machine.free_gpu_memory([settings]).items()}


@pytest.mark.parametrize(
    ("names", "visible", "expected"),
    [
        ("AAB", None, {"GPU-0abc": 10, "GPU-1abc": 20, "GPU-2abc": 30}),
        ("AAA", "2, 0", {"2": 30, "0": 10}),
        ("AAA", "1,-1,2", {"1": 20}),
        ("AAB", "GPU-2a,GPU-1abc", {"GPU-2a": 30, "GPU-1abc": 20}),
        ("AAB", "2,1", {"2": 10, "1": 10}),  # CUDA's 2 may be nvidia-smi's 0
        ("A", "MIG-a,MIG-b,MIG-c", {"MIG-a": None, "MIG-b": None, "MIG-c": None}),
        ("", None, {"0": None, "1": None}),
        ("", "5,3,x", {"5": None, "3": None}),
    ],
)
def test_a_sweep_keeps_to_the_visible_gpus(row, programs, monkeypatch, names, visible, expected):
    cards(programs, monkeypatch, *names)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert free_gib(row) == expected


def test_hidden_gpus_leave_the_cpu(row, programs, monkeypatch):
    cards(programs, monkeypatch, "A")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert free_gib(row) == {}


def test_an_exclusive_or_sliced_card_is_not_shared(row, programs, monkeypatch):
    modes = ("Exclusive_Process, [N/A]", "Default, Enabled", "Default, Disabled")
    cards(programs, monkeypatch, *"AAA", modes=modes)
    assert list(free_gib(row).values()) == [None, None, 30]
