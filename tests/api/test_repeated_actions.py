"""A retry by the same caller succeeds. A request that would be discarded is a conflict."""

import pytest

from tests.programme import Refused, parameters, responses


@pytest.fixture
def published(bank, items):
    bank.form("/calibrations/import", parameters(items[:12]), key="base", exact="true")
    bank.post("/metrics", key="math", base="base")
    bank.form("/calibrations/import", parameters(items[4:16]), key="new", exact="true")
    return bank


@pytest.fixture
def colleague(published, server):
    return published.acting_as(server, "admin")


def assert_only_retry_succeeds(bank, colleague, path, **body):
    first_response = bank.post(path, **body)
    head = bank.get("")["head"]
    assert bank.post(path, **body) == first_response
    with pytest.raises(Refused, match="409 wrong_status"):
        colleague.post(path, **body)
    if "reason" in body:
        with pytest.raises(Refused, match="409 wrong_status"):
            bank.post(path, **body | {"reason": "Another reason."})
    assert bank.get("")["head"] == head


def test_second_review_of_a_link_is_a_conflict(published, colleague):
    published.link("new", key="first")
    published.link("new", key="second")
    for path in ("/links/first/reject", "/links/second/approve", "/links/second/withdraw"):
        assert_only_retry_succeeds(published, colleague, path, revision=1, reason="As reviewed.")


def test_second_activation_or_retirement_is_a_conflict(published, colleague):
    published.post("/metrics/math/versions", source="math@1", target="math@2", A=2, B=1, reason="Norms.")
    assert_only_retry_succeeds(published, colleague, "/metrics/math/versions/2/activate")
    for _ in range(2):
        published.post("/metrics/math/versions/1/retire", reason="Unused.")
    with pytest.raises(Refused, match="409 wrong_status"):
        colleague.post("/metrics/math/versions/1/retire", reason="Another reason.")


def test_second_closing_of_a_finding_is_a_conflict(published, colleague):
    published.policy(max_exposure=100)
    published.post("/exposure", key="platform", persons={"I00": 500})
    published.finish(published.post("/audits", key="first"))
    (finding,) = published.get("/findings")["results"]
    assert_only_retry_succeeds(published, colleague, f"/findings/{finding['id']}/close", reason="Retired.")


@pytest.mark.parametrize("kind", ["estimated", "stated", "wave"])
def test_proposal_of_a_rejected_link_is_a_conflict(published, colleague, items, kind):
    def propose_link(bank):
        if kind == "stated":
            bank.post("/links/import", key="link", source="new", target="math", A=1, B=0)
        elif kind == "wave":
            content = responses(items[4:16], seed=1, persons=300)
            bank.finish(bank.form("/waves", content, key="link", metric="math"))
        else:
            bank.link("new", key="link")

    propose_link(published)
    published.post("/links/link/reject", revision=1)
    for caller in (published, colleague):
        with pytest.raises(Refused, match="409 key_in_use"):
            propose_link(caller)
