"""Banks and their policies."""

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from scalebank.contract import banks as contract
from scalebank.contract.base import Page, Paging, Role
from scalebank.db.formats.banks import StoredPolicy
from scalebank.db.tables.banks import Bank
from scalebank.services import audit, keys
from scalebank.services.context import Call, open_bank
from scalebank.services.paging import page


def create(call: Call, request: contract.NewBank) -> contract.Bank:
    call.actor.require_operator()
    policy = StoredPolicy.from_contract(contract.Policy())
    call.session.execute(insert(Bank).values(**request.model_dump(), policy=policy).on_conflict_do_nothing())
    bank = open_bank(call, request.key, Role.ADMIN, write=True)
    keys.require_same(bank.title == request.title, Bank, request.key)
    if bank.events == 0:
        audit.record(call, bank, "bank.created", bank.key, {"title": bank.title, "policy": policy.to_json()})
    return _build_response(bank)


def get(call: Call, bank_key: str) -> contract.Bank:
    return _build_response(open_bank(call, bank_key, Role.READER))


def hold(call: Call, bank_key: str) -> contract.Bank:
    """The bank, which no one else can then change until the commit."""
    return _build_response(open_bank(call, bank_key, Role.ANALYST, write=True))


def listed(call: Call, paging: Paging) -> Page[contract.Bank]:
    query = select(Bank) if call.actor.operator else select(Bank).where(Bank.key.in_(call.actor.roles))
    return page(call.session, query, Bank.id, paging, _build_response)


def change_policy(call: Call, bank_key: str, change: contract.Policy) -> contract.Policy:
    """Change the settings that the request names, and keep the others."""
    bank = open_bank(call, bank_key, Role.ADMIN, write=True)
    policy = StoredPolicy.from_contract(policy_of(bank), **change.model_dump(exclude_unset=True))
    before = bank.policy.model_dump()
    if changed := {name: value for name, value in policy.to_json().items() if value != before[name]}:
        bank.policy = policy
        details = {"before": {name: before[name] for name in changed}, "after": changed}
        audit.record(call, bank, "policy.changed", bank.key, details)
    return policy_of(bank)


def policy_of(bank: Bank) -> contract.Policy:
    return bank.policy.to_contract(contract.Policy)


def _build_response(bank: Bank) -> contract.Bank:
    return contract.Bank(
        key=bank.key,
        title=bank.title,
        policy=policy_of(bank),
        events=bank.events,
        head=bank.head,
        created_at=bank.created_at,
    )
