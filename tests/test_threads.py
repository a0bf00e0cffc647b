"""Batches side by side on the CPU."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from qa_lightning import Reader
from qa_lightning.data.files import read_corpus
from qa_lightning.threads import each_in_parallel


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def threads_here_and_in_a_new_thread():
    with ThreadPoolExecutor(1) as pool:
        return torch.get_num_threads(), pool.submit(torch.get_num_threads).result()


def test_two_workers_take_a_thread_each_and_give_them_back():
    both, seen = threading.Barrier(2, timeout=30), {}

    def work(item):
        both.wait()
        seen[item] = torch.get_num_threads()

    each_in_parallel(work, range(8), [1] * 8)
    assert seen == dict.fromkeys(range(8), 1)
    assert threads_here_and_in_a_new_thread() == (2, 2)


@pytest.mark.parametrize("costs", [[], [1], [1, 1, 1], [100, *[1] * 20]])
def test_few_or_uneven_items_keep_every_thread(costs):
    seen = []
    each_in_parallel(lambda _: seen.append(torch.get_num_threads()), costs, costs)
    assert seen == [2] * len(costs)


def test_an_error_reaches_the_caller_and_drops_the_work_that_is_left():
    done = []

    def work(item):
        done.append(1 / item)
        time.sleep(0.01)

    with pytest.raises(ZeroDivisionError):
        each_in_parallel(work, range(1000), [1] * 1000)
    assert len(done) < 999
    assert threads_here_and_in_a_new_thread() == (2, 2)


def test_answers_do_not_depend_on_the_workers(toy_run):
    reader = Reader.load(toy_run, device="cpu")
    pairs = [(e.question, e.passage) for e in read_corpus(toy_run / "dev.json.gz").examples]
    side_by_side = reader.answer_many(pairs, 2, batch_size=4)
    torch.set_num_threads(1)
    assert side_by_side == reader.answer_many(pairs, 2, batch_size=4)
