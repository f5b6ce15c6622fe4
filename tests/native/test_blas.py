"""The BLAS thread limit around parallel maps."""

import threading
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_info

from corpusvec.native.kernels import map_in_threads


def get_blas_thread_counts():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_overlapping_maps_restore_blas_threads():
    first_started = threading.Event()
    second_started = threading.Event()

    def run_first(_):
        first_started.set()
        second_started.wait()

    def run_second(first):
        second_started.set()
        first.result()
        return get_blas_thread_counts()

    expected = get_blas_thread_counts()
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(map_in_threads, run_first, [0])
        first_started.wait()
        assert map_in_threads(run_second, [first]) == [{1}]
    assert get_blas_thread_counts() == expected
