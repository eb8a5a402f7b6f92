"""Time and memory of an erasure in a bank of many large datasets, and the latency of scores meanwhile.

    python -m benchmarks.erasure [DATASET_COUNT [PERSON_COUNT]]

The simulated datasets have 50 items. One person is in all of them, and another is in the first only.
"""

import statistics
import sys
import tempfile
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.timing import machine, print_header, print_row
from scalebank.contract.datasets import PersonErasure
from scalebank.db import embedded
from scalebank.db.engine import open_engine, sessions_on
from scalebank.services import erasure
from scalebank.services.context import OPERATOR, Call
from tests.person_files import build_response_file, create_identifiers
from tests.programme import Bank, pool
from tests.servers import eventually, serving


def print_step(scoring_bank, label, function):
    """Print the duration of `function()`, and the latency of single scores while it runs."""
    latencies, start_time = [], time.perf_counter()
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(function)
        while not future.done() or len(latencies) < 2:
            request_time = time.perf_counter()
            scoring_bank.score({"I00": 1, "I01": 0})
            latencies.append(1000 * (time.perf_counter() - request_time))
        future.result()
    p99 = statistics.quantiles(latencies, n=100, method="inclusive")[-1]
    print_row(label, f"{time.perf_counter() - start_time:.2f}", f"{p99:.0f}", f"{max(latencies):.0f}")


def measure_peak_megabytes(database_url, bank_key, **fields):
    """Return the peak allocation of an erasure in this process, which is rolled back."""
    with sessions_on(open_engine(database_url))() as session:
        tracemalloc.start()
        erasure.erase_persons(Call(session, OPERATOR), bank_key, PersonErasure(reason="Requested.", **fields))
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return peak_bytes / 1e6


def run_benchmark(dataset_count=30, person_count=100_000):
    print(f"{machine()}; {dataset_count} datasets of {person_count:,} persons\n")
    identifiers = create_identifiers(person_count, seed=0)
    with tempfile.TemporaryDirectory() as directory, serving(Path(directory)) as server:
        bank = Bank(server.client())
        bank.found(pool(10), persons=300)
        content = build_response_file(identifiers, item_count=50)
        for index in range(dataset_count):
            bank.form(
                "/datasets", content if index else content.replace(b"id-", b"only-", 1), key=f"d{index}"
            )
        shared_person, single_person = identifiers[1], identifiers[0].replace("id-", "only-")

        database_url = embedded.Postgres(Path(directory, "data").resolve()).url
        measure = partial(measure_peak_megabytes, database_url, bank.key, persons=[shared_person])
        print(f"Peak MB for one dataset: {measure(datasets=['d0']):.0f}")
        print(f"Peak MB for all datasets: {measure(all_datasets=True):.0f}\n")

        erase = partial(bank.post, "/persons/erase", all_datasets=True, reason="Requested.")
        wait_for_purge = partial(
            eventually, lambda: bank.get("/datasets/d0")["purge_status"] == "complete", 600
        )
        print_header("Step", "Seconds", "p99 of a score (ms)", "Slowest score (ms)")
        for label, function in [
            ("Idle", partial(time.sleep, 3)),
            ("Search", partial(bank.post, "/persons/search", persons=[shared_person])),
            ("Erase a person who is in one dataset", partial(erase, persons=[single_person])),
            ("Purge", wait_for_purge),
            ("Erase a person who is in all", partial(erase, persons=[shared_person])),
            ("Purge", wait_for_purge),
        ]:
            print_step(Bank(server.client(), bank.key), label, function)


if __name__ == "__main__":
    run_benchmark(*map(int, sys.argv[1:]))
