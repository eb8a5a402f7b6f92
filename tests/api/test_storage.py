"""What the server stores for large imports and for long chains of waves."""

import subprocess

import psycopg
import pytest

from scalebank import files
from scalebank.contract.files import ParameterOptions
from tests.programme import Bank, parameters, pool, responses
from tests.servers import SCALEBANK
from tests.wave_chain import add_chained_wave, create_chain


def measure_blob_bytes(server):
    with psycopg.connect(server.database_url) as connection:
        return connection.execute("SELECT coalesce(sum(length(data)), 0) FROM blob_chunk").fetchone()[0]


@pytest.mark.parametrize("fixed", [False, True])
def test_wave_stores_no_more_than_an_earlier_one(server, api, fixed):
    bank, sizes, errors = Bank(api), [], []
    items = create_chain(bank, 7)
    for wave in range(1, 8):
        before = measure_blob_bytes(server)
        link = add_chained_wave(bank, items, wave, fixed=fixed)
        sizes.append(measure_blob_bytes(server) - before)
        errors.append(link["error"]["total"]["B"])
    assert sizes[-1] < 1.05 * sizes[2]
    assert errors[-1] > 1.3 * errors[1]
    assert bank.transformation("wave-7", "math")["error"]["total"]["B"] == pytest.approx(
        errors[-1], rel=1e-10
    )


def test_large_import_with_standard_errors_is_stored_linked_and_exported_as_a_diagonal(server, api):
    bank, items = Bank(api), pool(5100)
    content, options = parameters(items), {"se_a": 0.05, "se_b": 0.08, "D": 1}
    before = measure_blob_bytes(server)
    bank.form("/calibrations/import", content, key="base", **options)
    assert measure_blob_bytes(server) - before < 500 * len(items)
    bank.post("/metrics", key="math", base="base")
    bank.add_wave("wave", responses([*items[:15], *pool(3, 1, prefix="N")], 1))
    assert bank.values()["I00"]["se_b"] == pytest.approx([0.08])

    export = api.get(bank.url("/calibrations/base/export"), params={"format": "json"})
    assert len(export.content) < 500 * len(items)
    actual = files.read_parameters(export.content, "base.json", scale="base").uncertainty
    expected = files.read_parameters(
        content, "base.csv", ParameterOptions(**options), scale="base"
    ).uncertainty
    assert actual.loadings.keys() == expected.loadings.keys()
    assert actual.standard_errors == pytest.approx(expected.standard_errors)


def test_calibration_of_a_file_shares_persons_with_the_servers_calibration_of_it(api, tmp_path):
    bank, content = Bank(api), responses(pool(12), 1, persons=500)
    (tmp_path / "wave.csv").write_bytes(content)
    subprocess.run(
        [SCALEBANK, "calibrate", "wave.csv", "--out", "wave.json"],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    bank.calibrate("served", content)
    bank.form("/calibrations/import", (tmp_path / "wave.json").read_bytes(), "wave.json", key="saved")
    assert bank.link("saved", "served")["error"]["sampling"] is None
