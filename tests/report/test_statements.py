"""A report states only what was done."""

import re

import pytest

from tests.programme import Bank, parameters, pool, responses

ITEMS = pool(8)


@pytest.fixture(scope="module")
def bank(api):
    bank = Bank(api)
    bank.form("/calibrations/import", parameters(ITEMS), key="base", exact="true")
    bank.post("/metrics", key="math", base="base")
    bank.calibrate("new", responses(ITEMS, seed=1, persons=300), priors="weak")
    return bank


def get_report(bank, key):
    return bank.api.get(bank.url(f"/links/{key}/report")).raise_for_status().text


def find_error_statuses(html):
    return re.findall(r'data-error-status="(\w+)"', html)


def find_error_rows(html):
    """Return the standard error of A in each row of the table of errors."""
    table = html.partition("Source of error")[2].partition("</table>")[0]
    return re.findall(r'</th>\s*<td class="n">(.*?)</td>', table)


def test_exact_import_and_priors_are_reported_as_such(bank):
    bank.link("new")
    html = get_report(bank, "new")
    assert find_error_statuses(html) == ["propagated", "exact"]
    assert len(find_error_rows(html)) == 3
    assert "maximum likelihood" not in html


@pytest.mark.parametrize(("errors", "expected"), [({}, "unknown"), ({"se_A": 0.02, "se_B": 0.03}, "0.020")])
def test_stated_link_reports_only_the_stated_error(bank, errors, expected):
    link = bank.post("/links/import", key=expected, source="new", target="math", A=1, B=0, **errors)
    html = get_report(bank, link["key"])
    assert find_error_rows(html) == [expected]
    assert find_error_statuses(html) == ["unused", "exact"]
    assert errors or link["error"]["anchors"] is None


def test_anchors_from_a_later_calibration_are_not_reported_as_exact(api):
    bank, items = Bank(api), pool(12)
    bank.import_items("base", items[:6])
    bank.post("/metrics", key="math", base="base")
    bank.add_wave("second", responses(items, seed=1, persons=2000))
    bank.import_items("third", items[6:])
    bank.link("third")
    assert find_error_statuses(get_report(bank, "third")) == ["exact", "exact_base"]


def test_link_through_persons_lists_no_anchor_method(bank):
    bank.calibrate("other", responses(pool(6, prefix="J"), seed=2, persons=300), priors="weak")
    bank.link("other", "new", design="equivalent_groups")
    html = get_report(bank, "other")
    assert ("equivalent_groups" in html, "haebara" in html.lower()) == (True, False)
