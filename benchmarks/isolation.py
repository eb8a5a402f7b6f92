"""The latency of single scores while other requests bring input that is expensive to parse.

    python -m benchmarks.isolation [SECONDS [NAME ...]]

The server has one API process, and 2 GiB for each process. One client scores one person at a time, with a
pause of 5 ms. A second client, in a process of its own, sends one input repeatedly for at least SECONDS. Each
input is preceded by an idle period, so that a change in the machine's speed affects both. NAME selects the
inputs whose names contain it.
"""

import argparse
import json
import multiprocessing
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import polars as pl

from benchmarks.timing import machine, print_header, print_row
from scalebank import limits
from tests import large_inputs
from tests.programme import Bank, pool, responses
from tests.servers import serving

MEMORY_LIMIT_BYTES = 2 << 30
PAUSE_SECONDS = 0.005
ITEMS = pool(30)
ITEM_NAMES = [item.item for item in ITEMS]
PREVIEW = "/datasets/preview"

INPUTS = {
    "Batch of 100,000 x 30, valid": (
        "/scores",
        lambda: large_inputs.build_batch(limits.BATCH, ITEM_NAMES, 1),
    ),
    'Batch of 100,000 x 30, all "A"': (
        "/scores",
        lambda: large_inputs.build_batch(limits.BATCH, ITEM_NAMES, "A"),
    ),
    "Batch of 20 million empty objects": ("/scores", lambda: b'{"persons":[' + b"{}," * 20_000_000 + b"{}]}"),
    "Workbook, stray cell at CV999999": (PREVIEW, large_inputs.build_stray_cell_workbook),
    "Workbook that aborts its reader": (PREVIEW, large_inputs.build_workbook_without_cell_addresses),
    "Parquet, 4.9 million x 100": (PREVIEW, lambda: large_inputs.build_parquet(4_900_000, 100)),
    "Parquet, 2 million x 100": (PREVIEW, lambda: large_inputs.build_parquet(2_000_000, 100)),
    "Parquet, 400 million rows": (PREVIEW, lambda: large_inputs.build_parquet(400_000_000, 1)),
    "Parquet, 10 GB in a dictionary": (
        PREVIEW,
        lambda: large_inputs.build_parquet(1_000_000, 1, "x" * 10_000, pl.Categorical),
    ),
    "CSV, 500,000 x 100": (PREVIEW, lambda: responses(pool(100), seed=1, persons=500_000)),
    "CSV, 100 million empty rows": (PREVIEW, lambda: b"I00,I01\n0,1\n" + b"\n" * 100_000_000),
    "CSV, a row of 100 million cells": (PREVIEW, lambda: b"I00,I01\n" + b"0,1\n" * 300 + b"1," * 100_000_000),
    "Simulation of 100,000 x 30": ("/simulations", lambda: b'{"scale": "math", "persons": 100000}'),
}


def write_input(name, input_path):
    input_path.write_bytes(INPUTS[name][1]())


def send_repeatedly(url, token, input_path, min_seconds):
    """Return the distinct outcomes, and the median duration of a request in seconds."""
    headers, outcomes, durations = {"Authorization": f"Bearer {token}"}, set(), []
    with httpx.Client(headers=headers, timeout=600, trust_env=False) as client:
        while sum(durations) < min_seconds:
            start = time.perf_counter()
            with input_path.open("rb") as file:
                if url.endswith(PREVIEW):
                    response = client.post(url, files={"file": ("input", file)})
                else:
                    response = client.post(url, content=file, headers={"Content-Type": "application/json"})
            durations.append(time.perf_counter() - start)
            outcomes.add(describe_outcome(response))
    return outcomes, statistics.median(durations)


def describe_outcome(response):
    if response.is_success:
        problems = response.json()["problems"] if response.url.path.endswith(PREVIEW) else []
        return f"200, {problems[0]['code']}" if problems else "200"
    is_memory_limit = "SCALEBANK_REQUEST_MEMORY_MIB" in response.text
    return f"{response.status_code}, {'memory limit' if is_memory_limit else response.json()['code']}"


def measure_scores(bank, is_finished):
    """Return the p99 of single scores in ms, and the number that failed."""
    person = {"person": "p", "responses": {name: index % 2 for index, name in enumerate(ITEM_NAMES)}}
    body, latencies, failure_count = json.dumps({"metric": "math", "persons": [person]}), [], 0
    while not is_finished():
        start = time.perf_counter()
        try:
            response = bank.api.post(
                bank.url("/scores"), content=body, headers={"Content-Type": "application/json"}
            )
            failure_count += not response.is_success
        except httpx.TransportError:
            failure_count += 1
        latencies.append(time.perf_counter() - start)
        time.sleep(PAUSE_SECONDS)
    return 1000 * np.percentile(latencies, 99), failure_count


def measure_idle_scores(bank, seconds):
    deadline = time.monotonic() + seconds
    return measure_scores(bank, lambda: time.monotonic() > deadline)


def run_benchmark(directory, seconds, names):
    selected_names = [name for name in INPUTS if not names or any(part in name for part in names)]
    sender = ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn"))
    with sender, serving(directory) as server, server.client() as client:
        for pid in server.children():
            resource.prlimit(pid, resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
        bank, input_path = Bank(client), directory / "input"
        bank.found(ITEMS)
        reader = bank.acting_as(server, "reader")
        measure_idle_scores(reader, 1)
        print(machine())
        print_header("Input", "Outcome", "Seconds", "Idle p99, ms", "p99, ms", "Ratio", "Failed scores")
        for name in selected_names:
            sender.submit(write_input, name, input_path).result()
            idle_p99, idle_failures = measure_idle_scores(reader, seconds)
            url = server.url + bank.url(INPUTS[name][0])
            future = sender.submit(send_repeatedly, url, server.token, input_path, seconds)
            p99, failures = measure_scores(reader, future.done)
            outcomes, duration = future.result()
            figures = f"{duration:.2f}", f"{idle_p99:.1f}", f"{p99:.1f}", f"{p99 / idle_p99:.1f}"
            print_row(name, "; ".join(sorted(outcomes)), *figures, idle_failures + failures)
        print(f"Server processes that ended: {len(server.events('process ended'))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float, nargs="?", default=10)
    parser.add_argument("names", nargs="*")
    with tempfile.TemporaryDirectory() as scratch:
        run_benchmark(Path(scratch), **vars(parser.parse_args()))
