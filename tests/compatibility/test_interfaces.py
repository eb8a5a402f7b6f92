"""A program that follows the user docs of the release 5068d1c keeps working."""

import copy
import json
from fnmatch import fnmatchcase
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.compatibility import documented_names, interface_facts
from tests.compatibility.interface_facts import find_breaks

# A glob pattern for the reported breaks -> the text with which CHANGELOG.md names the break. For example:
# "removed: scalebank > link > --power*": "`--power`"
DELIBERATE_BREAKS = {}


@pytest.fixture(scope="module")
def openapi_document(api):
    return api.get("/openapi.json").json()


@pytest.fixture(scope="module")
def current_facts(openapi_document):
    return interface_facts.describe_interfaces(openapi_document)


@pytest.fixture(scope="module")
def breaks(current_facts):
    reported_breaks = {}
    for interface, facts in current_facts.items():
        with interface_facts.open_snapshot(interface) as file:
            reported_breaks[interface] = find_breaks(set(file.read().splitlines()), facts)
    return reported_breaks


@pytest.mark.parametrize("interface", interface_facts.SNAPSHOT_PATHS)
def test_interface_has_only_deliberate_breaks(breaks, interface):
    unlisted = [
        text
        for text in breaks[interface]
        if not any(fnmatchcase(text, pattern) for pattern in DELIBERATE_BREAKS)
    ]
    assert not unlisted, "\n".join(unlisted[:40])


def test_deliberate_breaks_exist_and_are_named_in_the_changelog(breaks):
    changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text()
    for pattern, changelog_text in DELIBERATE_BREAKS.items():
        assert any(fnmatchcase(text, pattern) for texts in breaks.values() for text in texts), pattern
        assert changelog_text
        assert changelog_text in changelog


def get_schema(document, url, method, *keys):
    node = document["paths"][url][method]
    for key in (*keys, "content", "application/json", "schema", "$ref"):
        node = node[key]
    return document["components"]["schemas"][node.rpartition("/")[2]]


def get_bank_request(document):
    return get_schema(document, "/v1/banks", "post", "requestBody")


def get_bank_response(document):
    return get_schema(document, "/v1/banks", "post", "responses", "201")


def add_query_parameter(document, *, required):
    parameter = {"name": "new", "in": "query", "required": required, "schema": {"type": "string"}}
    document["paths"]["/v1/banks"]["get"]["parameters"].append(parameter)


BANK_REQUEST = "POST /v1/banks > request > application/json"
BANK_RESPONSE = "POST /v1/banks > response 201 > application/json"


@pytest.mark.parametrize(
    ("mutate", "expected"),
    [
        (lambda document: document["paths"]["/v1/banks"].pop("get"), "removed: GET /v1/banks"),
        (
            lambda document: document["paths"]["/v1/banks"]["get"].pop("parameters"),
            "removed: GET /v1/banks > query limit",
        ),
        (
            lambda document: add_query_parameter(document, required=True),
            "added: GET /v1/banks > query new :: required",
        ),
        (
            lambda document: get_bank_request(document)["properties"].pop("title"),
            f"removed: {BANK_REQUEST} > title",
        ),
        (
            lambda document: get_bank_request(document)["required"].append("title"),
            f"added: {BANK_REQUEST} > title :: required",
        ),
        (
            lambda document: get_bank_response(document)["properties"].pop("key"),
            f"removed: {BANK_RESPONSE} > key",
        ),
        (
            lambda document: get_bank_response(document)["properties"]["key"].update(type="integer"),
            f"removed: {BANK_RESPONSE} > key :: type string",
        ),
        (
            lambda document: document["components"]["schemas"]["Role"]["enum"].remove("reader"),
            'removed: GET /v1/me > response 200 > application/json > roles > (element) :: value "reader"',
        ),
    ],
)
def test_incompatible_rest_change_is_reported(openapi_document, current_facts, mutate, expected):
    document = copy.deepcopy(openapi_document)
    mutate(document)
    assert expected in find_breaks(current_facts["rest"], set(interface_facts.describe_rest(document)))


def test_rest_additions_and_renamed_schemas_are_not_reported(openapi_document, current_facts):
    document = json.loads(
        json.dumps(openapi_document).replace("#/components/schemas/", "#/components/schemas/New")
    )
    schemas = document["components"]["schemas"]
    document["components"]["schemas"] = {f"New{name}": schema for name, schema in schemas.items()}
    add_query_parameter(document, required=False)
    optional_object = {"type": "object", "properties": {"size": {"type": "integer"}}, "required": ["size"]}
    get_bank_request(document)["properties"]["new"] = optional_object
    get_bank_response(document)["properties"]["new"] = {"type": "string"}
    get_bank_response(document)["required"].append("new")
    document["paths"]["/v1/new"] = document["paths"]["/v1/banks"]
    facts = set(interface_facts.describe_rest(document))
    assert facts > current_facts["rest"]
    assert find_breaks(current_facts["rest"], facts) == []


def test_removed_and_newly_required_options_are_reported():
    command = interface_facts.load_root_command().get_command(None, "link")
    snapshot = set(interface_facts.describe_command(command, "link"))
    options = {parameter.opts[0]: parameter for parameter in command.params}
    command.params.remove(options["--exclude"])
    options["--out"].required = True
    reported_breaks = find_breaks(snapshot, set(interface_facts.describe_command(command, "link")))
    assert {"removed: link > --exclude", "added: link > --out :: required"} <= set(reported_breaks)


def test_changed_python_names_are_reported(current_facts, monkeypatch):
    examples = documented_names.create_examples()
    monkeypatch.delattr(examples["irt"], "dif")
    monkeypatch.setattr(examples["irt"], "simulate", lambda items, theta, *, rng, seed, optional=None: None)
    monkeypatch.delattr(type(examples["bank"].links), "trial")
    examples["equating"] = SimpleNamespace(scores=(), uncertainty=examples["equating"].uncertainty)
    reported_breaks = find_breaks(current_facts["python"], set(interface_facts.describe_python(examples)))
    assert [
        text
        for text in reported_breaks
        if not text.startswith(("removed: irt.dif >", "removed: bank.links.trial >"))
    ] == [
        "added: irt.simulate > seed :: required",
        "removed: bank.links.trial",
        "removed: equating.equated",
        "removed: irt.dif",
        "removed: irt.simulate > given",
    ]


def test_removed_code_is_reported(current_facts):
    literals = {fact.rpartition(" > ")[2] for fact in current_facts["codes"]} - {"stale_link"}
    reported_breaks = find_breaks(current_facts["codes"], set(interface_facts.describe_codes(literals)))
    assert reported_breaks == ["removed: code > stale_link"]
