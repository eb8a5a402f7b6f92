"""The bytes that each wave stores, and the cost of importing standard errors. All data are simulated.

    python -m benchmarks.storage [waves | fixed | import | largest]

`waves` links a chain of 200 separate calibrations, and `fixed` one of 100 fixed-parameter runs. `import`
imports 10,000 items as exact and with standard errors. `largest` calibrates 10,000 free parameters.
The last two then back the database up and restore it.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.timing import machine, print_header, print_row
from scalebank import irt, limits
from scalebank.db import embedded
from tests.programme import Bank, parameters, pool, responses
from tests.servers import SCALEBANK, environment, serving
from tests.wave_chain import add_chained_wave, create_chain, measure_stored_bytes

REPORTED_WAVES = (20, 50, 100, 200)


def measure_seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def report_wave_sizes(api, database_url, fixed):
    bank, wave_count = Bank(api), 100 if fixed else 200
    items = create_chain(bank, wave_count)
    print_header("Wave", "Stored as text, kB", "Against wave 20", "Upload to approval, s")
    sizes = {}
    for wave in range(1, wave_count + 1):
        if wave not in REPORTED_WAVES:
            add_chained_wave(bank, items, wave, fixed=fixed)
            continue
        before = measure_stored_bytes(database_url)
        seconds = measure_seconds(add_chained_wave, bank, items, wave, fixed=fixed)
        sizes[wave] = measure_stored_bytes(database_url) - before
        print_row(wave, f"{sizes[wave] / 1000:.1f}", f"{sizes[wave] / sizes[20]:.2f}", f"{seconds:.2f}")


def report_import_times(api):
    content = parameters(pool(10_000))
    seconds = {"exact": [], "errors": []}
    for _ in range(5):
        for name, options in {"exact": {"exact": True}, "errors": {"se_a": 0.1, "se_b": 0.15}}.items():
            bank = Bank(api)
            seconds[name].append(
                measure_seconds(bank.form, "/calibrations/import", content, key="base", D=1, **options)
            )
    exact, with_errors = map(statistics.median, seconds.values())
    print_header("10,000 items", "Exact, s", "With standard errors, s", "Ratio")
    print_row("Import", f"{exact:.2f}", f"{with_errors:.2f}", f"{with_errors / exact:.2f}")
    print(f"Metric created in {measure_seconds(bank.post, '/metrics', key='math', base='base'):.2f} s")
    for path in ("/metrics/math/releases/latest/export", "/calibrations/base/export"):
        for export_format in ("csv", "json"):
            response = api.get(bank.url(path), params={"format": export_format}).raise_for_status()
            size, elapsed = len(response.content) / 1e6, response.elapsed.total_seconds()
            print(f"{path} as {export_format}: {size:.1f} MB in {elapsed:.2f} s")
    return bank


def calibrate_largest(api):
    """Graded items with 10 parameters each, of which each person answers a tenth."""
    rng = np.random.default_rng(1)
    thresholds = np.linspace(-1.6, 1.6, 9)
    items = [
        irt.Item(f"I{number:04}", "grm", rng.uniform(1, 2), tuple(thresholds + rng.uniform(-0.3, 0.3)))
        for number in range(limits.FREE_PARAMETERS // 10)
    ]
    header, *rows = responses(items, 1, persons=6000).decode().splitlines()
    cells = np.array([row.split(",") for row in rows])
    cells[:, -len(items) :][rng.random((len(rows), len(items))) > 0.1] = ""
    bank = Bank(api)
    bank.form("/datasets", "\n".join([header, *map(",".join, cells)]).encode(), key="base")
    accepted = bank.post("/calibrations", key="base", datasets=["base"], model="grm")
    while not bank.ended(accepted)["finished_at"]:
        pass
    bank.finish(accepted)
    result = bank.get("/calibrations/base")
    print(f"{result['n_parameters']:,} free parameters, covariance_valid={result['covariance_valid']}")
    bank.post("/metrics", key="math", base="base")
    return bank


def verify_backup(bank, database_url, directory):
    backup_file = directory / "backup.dump"
    for command, settings in (
        ("backup", {"database_url": database_url}),
        ("restore", {"data_dir": directory / "restored" / "data"}),
    ):
        seconds = measure_seconds(
            subprocess.run,
            [SCALEBANK, command, backup_file],
            env=environment(**settings),
            check=True,
            capture_output=True,
        )
        print(f"{command}: {backup_file.stat().st_size / 1e6:.1f} MB in {seconds:.1f} s")
    with serving(directory / "restored") as server, server.client() as api:
        restored = Bank(api, bank.key)
        assert restored.release() == bank.release()
        # The table's standard errors are computed from the stored covariance factor.
        path = bank.url("/calibrations/base/export?format=csv")
        assert api.get(path).raise_for_status().content == bank.api.get(path).content
    print("The restored database serves the same release and calibration.")


def run_benchmark(name):
    with (
        tempfile.TemporaryDirectory() as directory,
        embedded.running(Path(directory) / "data") as postgres,
        serving(Path(directory), database_url=postgres.url) as server,
        server.client() as api,
    ):
        if name in ("waves", "fixed"):
            report_wave_sizes(api, postgres.url, fixed=name == "fixed")
        else:
            bank = {"import": report_import_times, "largest": calibrate_largest}[name](api)
            verify_backup(bank, postgres.url, Path(directory))


if __name__ == "__main__":
    print(machine())
    for benchmark_name in sys.argv[1:] or ("waves", "fixed", "import", "largest"):
        print(f"\n{benchmark_name}")
        run_benchmark(benchmark_name)
