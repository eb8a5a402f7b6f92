"""Who may approve a link, and what overrides a limit."""

import pytest

from tests.accounts import create_person, create_token, get_error, sign_in_with_new_link
from tests.programme import Bank, parameters, pool

SECOND_PERSON_REQUIRED = (403, "second_person_required")
APPROVED = (200, None)


@pytest.fixture
def bank(api):
    """A metric `math`, and a calibration `wave` that is ready to be linked to it."""
    bank = Bank(api)
    for key, items in (("base", pool(8)), ("wave", pool(10))):
        bank.form("/calibrations/import", parameters(items), key=key, exact="true")
    bank.post("/metrics", key="math", base="base")
    return bank


def propose_link(bank, api):
    bank.policy(second_person=True)
    Bank(api, bank.key).link("wave")


def approve_link(bank, api, **fields):
    body = {"revision": bank.get("/links/wave")["revision"], **fields}
    return get_error(api.post(bank.url("/links/wave/approve"), json=body))


def test_credential_without_a_person_is_no_second_person(server, api, bank):
    roles = {bank.key: "admin"}
    proposer, sibling = (create_token(server, api, roles) for _ in range(2))
    propose_link(bank, proposer.api)
    for approver_api in (api, proposer.api, sibling.api, create_token(server, sibling.api, roles).api):
        assert approve_link(bank, approver_api) == SECOND_PERSON_REQUIRED
    assert approve_link(bank, create_person(server, api, operator=True).api) == APPROVED


def test_author_cannot_approve_with_any_of_their_credentials(server, api, bank):
    roles = {bank.key: "admin"}
    author, decider, reviewer = (create_person(server, api, roles) for _ in range(3))
    token = create_token(server, author.api, roles)
    derived_token = create_token(server, token.api, roles)
    propose_link(bank, derived_token.api)
    Bank(decider.api, bank.key).decide("wave", ["I00"], "exclude")
    for approver_api in (api, author.api, token.api, derived_token.api, decider.api):
        assert approve_link(bank, approver_api) == SECOND_PERSON_REQUIRED
    assert approve_link(bank, create_token(server, reviewer.api, roles).api) == APPROVED


def test_operator_cannot_approve_what_the_admin_token_proposed(server, api, bank):
    roles = {bank.key: "admin"}
    operator = create_person(server, api, operator=True)
    propose_link(bank, api)
    for approver_api in (operator.api, create_token(server, operator.api, roles).api):
        assert approve_link(bank, approver_api) == SECOND_PERSON_REQUIRED
    assert approve_link(bank, create_person(server, api, roles).api) == APPROVED


def test_account_that_the_author_created_or_reset_after_proposing_is_no_second_person(server, api, bank):
    roles = {bank.key: "admin"}
    author = create_person(server, api, operator=True)
    colleague, reviewer = (create_person(server, author.api, roles) for _ in range(2))
    propose_link(bank, author.api)
    created = create_person(server, author.api, operator=True)
    created_indirectly = create_person(server, created.api, roles)
    reset = sign_in_with_new_link(server, author.api, colleague.name)
    for account in (created, created_indirectly, reset, create_token(server, reset.api, roles)):
        assert approve_link(bank, account.api) == SECOND_PERSON_REQUIRED
    assert approve_link(bank, reviewer.api) == APPROVED


@pytest.mark.parametrize(
    ("policy", "code"),
    [({"min_anchors": 9}, "too_few_anchors"), ({"error_budget": 0.001}, "error_budget_exceeded")],
)
def test_only_override_true_with_a_reason_passes_a_limit(api, bank, policy, code):
    bank.policy(**policy)
    if code == "too_few_anchors":
        bank.link("wave")
    else:
        bank.post("/links/import", key="wave", source="wave", target="math", A=1, B=0, se_A=0.1, se_B=0.1)
    assert approve_link(bank, api, reason="A comment.") == (409, code)
    assert approve_link(bank, api, reason="A comment.", override=False) == (409, code)
    assert approve_link(bank, api, override=True) == (422, "invalid_request")
    assert approve_link(bank, api, reason="A pilot.", override=True) == APPROVED
    assert bank.get("/links/wave")["actions"][-1]["overridden"] == [code]
