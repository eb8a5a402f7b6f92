"""A release's files, and the commands that read them, agree with the server about the release."""

import json

import pytest

from scalebank.contract.files import ExportFormat
from tests.cli.running import answer, run
from tests.programme import Bank, pool, responses

ITEMS = pool(10)


def download_file(bank, path, directory, **query):
    output_path = directory / "download"
    output_path.write_bytes(bank.api.get(bank.url(path), params=query).raise_for_status().content)
    return output_path


@pytest.fixture(scope="module")
def bank(api):
    """Release 2 rests on the withdrawn link `second`, and release 4 is on a rescaled version."""
    bank = Bank(api)
    bank.import_items("first", ITEMS[:8])
    bank.import_items("second", ITEMS)
    bank.post("/metrics", key="math", base="first")
    bank.link("second")
    bank.post("/links/second/withdraw", revision=bank.approve("second")["revision"])
    bank.post("/metrics/math/versions", source="math@1", target="math@2", A=1.5, B=0.5, reason="New norms.")
    bank.send("POST", "/metrics/math/versions/2/activate")
    return bank


@pytest.mark.parametrize("export_format", ExportFormat)
def test_withdrawn_link_is_exported_and_survives_reformatting(bank, tmp_path, export_format):
    copy_path = tmp_path / "copy.json"
    for release, expected_links in ((2, ["second"]), (3, [])):
        path = download_file(bank, f"/metrics/math/releases/{release}/export", tmp_path, format=export_format)
        assert ("'second'" in run("reformat", path, "--out", copy_path).err) == bool(expected_links)
        assert json.loads(copy_path.read_text()).get("withdrawn", []) == expected_links


def test_equating_names_the_withdrawn_link(bank):
    bank.post("/forms", key="short", items=["I00", "I09"])
    equating = bank.get("/equating", metric="math", release=2, from_form="short", to_form="short")
    assert equating["withdrawn"] == ["second"]


def test_release_saved_from_rest_scores_with_its_own_prior(bank, tmp_path):
    path = download_file(bank, "/metrics/math/releases/4", tmp_path)
    responses_path = tmp_path / "responses.csv"
    responses_path.write_text("person,I00,I01\np0,1,0\n")
    theta = answer("score", responses_path, "--parameters", path)["scores"][0]["theta"]
    assert theta == pytest.approx(bank.score({"I00": 1, "I01": 0})["scores"][0]["theta"])


@pytest.fixture(scope="module")
def amended_bank(api):
    """Release 2 marks I00 as compromised and I01 as retired. I02 was compromised after that."""
    bank = Bank(api)
    bank.import_items("first", ITEMS)
    bank.post("/metrics", key="math", base="first")
    bank.set_status("compromised", "I00")
    bank.set_status("retired", "I01")
    bank.approve_amendment()
    bank.set_status("compromised", "I02")
    return bank


@pytest.mark.parametrize("export_format", [None, *ExportFormat])
def test_file_of_a_release_does_not_score_or_anchor_on_marked_items(amended_bank, tmp_path, export_format):
    url = "/metrics/math/releases/2" + ("/export" if export_format else "")
    path = download_file(amended_bank, url, tmp_path, format=export_format)
    responses_path = tmp_path / "responses.csv"
    responses_path.write_text("person,I00,I01,I02\np0,1,0,0\n")
    result = run("score", responses_path, "--parameters", path, "--json")
    expected_score = amended_bank.score({"I00": 1, "I01": 0, "I02": 0})["scores"][0]
    score = json.loads(result.out)["scores"][0]
    assert (score["theta"], score["answered"]) == (pytest.approx(expected_score["theta"]), 2)
    assert "'I00'" in result.err
    assert "[form_needed]" in run("score-table", path).err
    left_out = {entry["item"] for entry in answer("link", "--source", path, "--target", path)["left_out"]}
    assert left_out - {"I00"} == ({"I01", "I02"} if export_format else {"I01"})


def test_export_of_a_calibration_names_its_compromised_items(amended_bank):
    document = amended_bank.get("/calibrations/first/export", format="json")
    assert document["scored_compromised_items"] == ["I00", "I02"]


def test_fixed_calibration_and_network_on_files_do_not_anchor_on_marked_items(amended_bank, tmp_path):
    path = download_file(amended_bank, "/metrics/math/releases/2/export", tmp_path)
    responses_path, output_path = tmp_path / "wave.csv", tmp_path / "wave.json"
    responses_path.write_bytes(responses(ITEMS[1:], seed=1, persons=500))
    calibration = answer("calibrate", responses_path, "--fixed", path, "--out", output_path)
    assert [anchor["item"] for anchor in calibration["link"]["anchors"] if not anchor["used"]] == [
        "I01",
        "I02",
    ]
    assert json.loads(output_path.read_text())["scored_compromised_items"] == ["I02"]
    (form,) = answer("link-forms", path, output_path)["forms"]
    assert (form["simultaneous"][0]["A"], form["simultaneous"][0]["B"]) == pytest.approx((1, 0), abs=1e-6)


@pytest.mark.parametrize("export_format", ExportFormat)
def test_import_keeps_the_statuses_of_an_export(amended_bank, api, tmp_path, export_format):
    path = download_file(amended_bank, "/metrics/math/releases/2/export", tmp_path, format=export_format)
    new_bank = Bank(api)
    new_bank.post("/items", items=[{"item": "I01"}])
    calibration = new_bank.form("/calibrations/import", path.read_bytes(), key="copy", exact="true")
    assert [(each["code"], each["items"]) for each in calibration["problems"]] == [
        ("status_differs", ["I01"])
    ]
    statuses = [new_bank.get(f"/items/{name}")["status"] for name in ("I00", "I01", "I02", "I03")]
    assert statuses == ["compromised", "active", "compromised", "active"]
    new_bank.post("/metrics", key="math", base="copy")
    assert new_bank.score({"I02": 1, "I03": 0})["unscored_items"] == ["I02"]


def test_import_names_the_withdrawn_links_of_an_export(bank, tmp_path):
    path = download_file(bank, "/metrics/math/releases/2/export", tmp_path, format="json")
    calibration = bank.form("/calibrations/import", path.read_bytes(), key="copy", exact="true")
    assert [problem["code"] for problem in calibration["problems"]] == ["withdrawn_links"]
    assert [doubt["code"] for doubt in bank.link("copy")["doubts"]] == ["withdrawn_links"]
