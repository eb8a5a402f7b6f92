"""The command line and the server calibrate several files on the same scale."""

import pytest

from tests.cli.running import answer
from tests.programme import Bank, pool, responses


def test_reference_group_is_first_by_name_in_first_file(api, tmp_path):
    items, bank = pool(8), Bank(api)
    lines = []
    for group, mean in (("south", 1), ("north", 0)):
        header, *rows = responses(items, seed=mean, mean=mean, persons=200).decode().splitlines()
        lines += [f"{group},{group}-{row}" for row in rows]
    contents = {
        "a": "\n".join([f"group,{header}", *lines]).encode(),
        "b": responses(items, seed=3, persons=200),
    }
    for key, content in contents.items():
        (tmp_path / f"{key}.csv").write_bytes(content)
        bank.form("/datasets", content, key=key)
    bank.finish(bank.post("/calibrations", key="both", datasets=["a", "b"], dif=False))
    server_result = bank.get("/calibrations/both")
    command_result = answer("calibrate", tmp_path / "a.csv", tmp_path / "b.csv", "--no-dif")
    assert {group["group"]: group["mean"] for group in command_result["groups"]}["a/north"] == 0
    for command_item, server_item in zip(command_result["items"], server_result["items"], strict=True):
        assert command_item["b"] == pytest.approx(server_item["b"], abs=1e-6)
