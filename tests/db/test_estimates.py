import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import func, select, text

from scalebank import irt
from scalebank.db import blobs, migrate
from scalebank.db.engine import open_engine, sessions_on
from scalebank.db.estimates import read_parameters, read_uncertainty, write_parameters, write_uncertainty
from scalebank.db.tables.blobs import BlobChunk
from scalebank.irt.uncertainty import Source
from tests.programme import pool


def test_blob_larger_than_a_chunk_is_split_and_read_whole(sessions, monkeypatch):
    monkeypatch.setattr(blobs, "CHUNK_SIZE", 1000)
    data = np.random.default_rng(0).bytes(12_500)
    with sessions.begin() as session:
        assert blobs.read_blob(session, blobs.write_blob(session, data)) == data
        assert session.execute(select(func.count(), func.max(func.length(BlobChunk.data)))).one() == (
            13,
            1000,
        )


@pytest.mark.parametrize("seed", range(3))
def test_errors_stored_by_reference_equal_those_computed_in_memory(sessions, seed):
    """Each step mixes two earlier ones with shared, sparse, new and sometimes unknown sources."""
    rng = np.random.default_rng(seed)
    template = irt.Parameters.of(pool(1), scale="wave", exact=True)
    diagonal = irt.Uncertainty.from_standard_errors([0.1, 0.2, 0.3], 4, "declared")
    expected, blob_ids = [], []
    for step in range(25):
        factors = {
            Source(f"wave {step}"): rng.normal(size=(4, 3)),
            Source(f"item {step % 4}", "anchors"): rng.normal(size=(4, 1)),
        }
        in_memory = irt.Uncertainty(4, factors) + diagonal.scaled(rng.normal(size=4))
        if step == 20:
            in_memory += irt.Uncertainty.unknown(4, "lost:test", "Lost.")
        with sessions.begin() as session:
            from_storage = in_memory
            for index in rng.integers(max(0, step - 3), step, size=2) if step else ():
                jacobian = rng.normal(scale=0.4, size=(4, 4))
                in_memory += expected[index].through(jacobian)
                earlier = (
                    read_parameters(session, blob_ids[index]).uncertainty
                    if index % 2
                    else read_uncertainty(session, blob_ids[index])
                )
                from_storage += (replace(earlier, jacobians={}) if step == 7 else earlier).through(jacobian)
            expected.append(in_memory)
            if step % 2:
                blob_ids.append(write_parameters(session, replace(template, uncertainty=from_storage)))
            else:
                blob_ids.append(write_uncertainty(session, from_storage))
    with sessions() as session:
        for blob_id, in_memory in zip(blob_ids, expected, strict=True):
            actual = read_uncertainty(session, blob_id)
            assert actual.loadings.keys() == in_memory.loadings.keys()
            assert all(abs(actual.loadings[s] - g).max() < 1e-11 for s, g in in_memory.loadings.items())
        sizes = [len(blobs.read_blob(session, blob_id)) for blob_id in blob_ids]
        assert sizes[24] < 1.3 * sizes[4]


def pack_version_1_import(items, errors):
    metadata = {
        "sources": [
            {"key": "declared", "kind": "sampling", "samples": [], "unknown": None, "width": len(errors)}
        ],
        "scale": "base",
        "items": [[item.item, "2pl", item.a, item.b, 0.0, 0, [0, 1]] for item in items],
        "groups": [["all", 0.0, 1.0, 1.0]],
        "reference": None,
        "set_aside": [],
    }
    buffer = io.BytesIO()
    np.savez(buffer, loadings=np.eye(len(errors) + 2, len(errors)) * errors)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr("meta.json", json.dumps(metadata))
    return buffer.getvalue()


@pytest.mark.parametrize(("se_b", "expected_chunk_count"), [(0.2, 1), (None, 2)])
def test_migration_compacts_a_large_diagonal_and_splits_any_other_matrix(
    new_database, se_b, expected_chunk_count
):
    items, errors = pool(750), [0.1, 0.2] * 750
    row = {
        "provenance": json.dumps({"settings": {"se_b": se_b}}),
        "blob": pack_version_1_import(items, errors),
    }
    with new_database("template0") as url:
        engine = open_engine(url)
        migrate.upgrade(engine, "0002")
        with engine.begin() as connection:
            connection.execute(text("INSERT INTO bank (key, policy, events, head) VALUES ('b', '{}', 0, '')"))
            connection.execute(
                text(
                    "INSERT INTO calibration (bank_id, key, request, created_by) "
                    "VALUES (1, 'base', '{}', 'x')"
                )
            )
            insert_result = (
                "INSERT INTO calibration_result "
                "(calibration_id, strategy, n_items, provenance, summary, parameters) "
                "VALUES (1, 'imported', 750, CAST(:provenance AS jsonb), '{}', :blob)"
            )
            connection.execute(text(insert_result), row)
        migrate.upgrade(engine)
        with sessions_on(engine)() as session:
            blob_id = session.scalar(text("SELECT parameters_id FROM calibration_result"))
            parameters = read_parameters(session, blob_id)
            chunk_count = session.scalar(select(func.count()).where(BlobChunk.blob_id == blob_id))
        engine.dispose()
    assert chunk_count == expected_chunk_count
    assert parameters.items == tuple(items)
    assert parameters.uncertainty.standard_errors == pytest.approx([*errors, 0, 0])
