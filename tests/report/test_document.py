"""The report from the command on files, and the figures that it works out for itself."""

import hashlib
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from scalebank import irt
from scalebank.contract.link import Link
from scalebank.report import comparison, link_plots, wording
from tests.cli.running import run
from tests.programme import drifted, parameters, pool, responses

ITEMS = pool(8) + pool(4, model="grm", prefix="G")


def linked(items, **options):
    moved = irt.Transformation(source="old", target="new", A=0.9, B=-0.4)
    new = [moved.item(item) for item in drifted(items, **{items[0].item: 0.8})]
    sides = {"source": irt.Parameters.of(new, scale="new"), "target": irt.Parameters.of(items, scale="old")}
    return Link.of(irt.link(**sides, **options))


def test_the_command_writes_one_file_with_all_that_a_committee_needs(tmp_path):
    data, new, old, report = (tmp_path / name for name in ("data.csv", "new.json", "old.csv", "link.html"))
    data.write_bytes(responses(drifted(pool(10), I03=1.0), 1, persons=1200))
    old.write_bytes(parameters(pool(10)))
    assert run("calibrate", data, "--out", new).code == 0
    assert run("link", "--source", new, "--target", old, "--exclude", "I03", "--report", report).code == 0
    html = report.read_text(encoding="utf-8")
    for said in (
        "neither an equating nor evidence of invariance",
        "1,200 persons",
        "Marginal maximum likelihood",
    ):
        assert said in html
    for said in (
        "Excluded",
        "All anchors",
        "21 points",
        ">unknown<",
        hashlib.sha256(old.read_bytes()).hexdigest(),
    ):
        assert said in html
    addresses = re.findall(r'(?:src|href)="([^"]*)"', html)
    assert len(addresses) > 5
    assert all(address.startswith("data:") for address in addresses)


def test_the_report_does_not_replace_an_input(tmp_path):
    old = tmp_path / "old.html"
    old.write_bytes(parameters(pool(10)))
    done = run("link", "--source", old, "--target", old, "--report", old)
    assert (done.code, "[input_overwritten]" in done.err) == (1, True)
    assert old.read_bytes() == parameters(pool(10))


@pytest.mark.parametrize("exclude", [(), ("I00",)])
def test_the_chosen_method_has_the_links_own_gaps(exclude):
    link = linked(ITEMS, exclude=exclude)
    chosen = comparison.methods(link)[0]
    assert (chosen.gap.maximum, chosen.gap.rms) == pytest.approx(
        (link.gaps.after.maximum, link.gaps.after.rms)
    )
    assert chosen.shift == 0


def test_without_the_drifted_anchor_the_curves_coincide():
    link = linked(ITEMS)
    (clean,) = comparison.anchor_sets(link)
    assert (clean.name, clean.anchors) == ("without_flagged", len(ITEMS) - 1)
    assert clean.gap.maximum < 1e-5
    assert clean.shift == pytest.approx(0.4 / 0.9 - link.B, abs=1e-5)


@pytest.mark.filterwarnings("error")
def test_plots_drawn_at_once_are_those_drawn_alone_whatever_the_names():
    names = ["$5_$", "_hidden", "数学 \ufffe", "x" * 200]
    link = linked([replace(item, item=name) for item, name in zip(ITEMS, names, strict=False)] + ITEMS[4:])
    draws = [link_plots.difficulties, link_plots.residuals, lambda link: link_plots.curve_sheet(link, 0)] * 2
    with ThreadPoolExecutor(6) as threads:
        together = list(threads.map(lambda draw: draw(link), draws))
    assert together[:3] == together[3:] == [draw(link) for draw in draws[:3]]
    assert all("$5_$" in "".join(ElementTree.fromstring(svg).itertext()) for svg in together)


def test_a_number_that_rounds_to_zero_has_no_sign_and_an_unknown_one_is_not_zero():
    assert [wording.signed(value) for value in (-0.0001, 0.0001, 0.5)] == ["0.000", "0.000", "+0.500"]
    assert wording.number(None) == wording.p_value(None) == wording.percent(None) == wording.UNKNOWN
