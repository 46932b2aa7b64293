import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import priorshift as ps
from priorshift.backend import config, cpu, parts
from priorshift.backend.batch import Bags
from tests.samples import labels_for, scores_for


def threads(count):
    return threadpool_limits(count, user_api="priorshift")


def fitted(method, n=4):
    y = labels_for([40] * n)
    return method("precomputed").fit(scores_for(y, n, np.random.default_rng(0)), y)


def bags_of(sizes, n=4):
    rng = np.random.default_rng(1)
    return [scores_for(rng.integers(n, size=size), n, rng) for size in sizes]


@pytest.mark.parametrize(
    ("method", "n"),
    [
        (ps.PACC, 4),
        (ps.EMQ, 2),
        (ps.EMQ, 4),
        (ps.KDEyML, 4),
        (ps.KDEyCS, 4),
        (ps.DMy, 4),
        (ps.MS, 2),
    ],
)
def test_the_thread_count_changes_no_bit(method, n):
    q, bags = fitted(method, n), bags_of([200] * 60 + [150_000] + [50] * 20, n)
    answers = []
    for count in (1, 2, 7):
        with threads(count):
            answers.append(q.predict_bags(bags))
            assert_array_equal(q.predict(bags[60]), answers[0][60])
    assert_array_equal(answers[1], answers[0])
    assert_array_equal(answers[2], answers[0])


def test_the_first_bad_row_is_named_at_any_thread_count():
    q, x = fitted(ps.PACC), np.full((600_000, 4), 0.25)
    x[[300_001, 400_000, 599_999]] = np.nan
    for count in (1, 7):
        with threads(count), pytest.raises(ValueError, match="row 300001,"):
            q.predict(x)


def test_python_threads_may_share_a_model():
    q, bags = fitted(ps.KDEyML), bags_of([2000] * 16)
    with ThreadPoolExecutor(4) as executor:
        assert_array_equal(list(executor.map(q.predict, bags)), q.predict_bags(bags))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_threads_work_in_a_forked_child():
    q, (bag,) = fitted(ps.EMQ), bags_of([100_000])
    with threads(3):
        expected = q.predict(bag)
        child = multiprocessing.get_context("fork").Process(
            target=lambda: assert_array_equal(q.predict(bag), expected), daemon=True
        )
        child.start()
        child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("offsets", [None, np.arange(0, 10**7 + 1, 100)], ids=["one bag", "many"])
def test_a_long_call_lets_python_run_and_stops_at_ctrl_c(count, offsets):
    points = np.random.default_rng(0).random((20_000, 8))
    steps = (parts.EuclideanDistances(points, np.array([0, len(points)])),)
    minutes_of_work = Bags(np.broadcast_to(points[0], (10**7, 8)), offsets)
    # The timer is Python code, so it can fire only if the call has released the GIL.
    timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    start = time.process_time()
    try:
        with threads(count):
            timer.start()
            with pytest.raises(KeyboardInterrupt):
                cpu.pool(steps, parts.Mean(1), minutes_of_work)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)
    assert time.process_time() - start < 10


def test_threadpoolctl_sees_and_limits_the_core(capsys):
    with threads(5):
        (info,) = (pool for pool in threadpool_info() if pool["user_api"] == "priorshift")
        ps.show_config()
    assert info["num_threads"] == 5
    assert "threads:         5" in capsys.readouterr().out


def test_show_config_names_the_instruction_set(isa, capsys):
    ps.show_config()
    assert f"instruction set: {isa}" in capsys.readouterr().out


def test_the_environment_sets_the_instruction_set_and_threads():
    shown = subprocess.check_output(
        [sys.executable, "-c", "import priorshift; priorshift.show_config()"],
        env=os.environ | {"PRIORSHIFT_ISA": "Baseline", "OMP_NUM_THREADS": "3,1"},
        text=True,
    )
    assert "instruction set: baseline" in shown
    assert "threads:         3" in shown


def test_an_instruction_set_that_the_cpu_lacks_gives_its_best(isa, capsys):
    config.use_instruction_set("avx512")
    ps.show_config()
    assert f"instruction set: {config.instruction_sets()[-1]}" in capsys.readouterr().out


def test_an_unknown_instruction_set_is_refused():
    with pytest.raises(ValueError, match="PRIORSHIFT_ISA is 'sse9'; set it to one of baseline"):
        config.use_instruction_set("sse9")
