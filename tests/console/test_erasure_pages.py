from tests.console.visitor import Visitor
from tests.person_files import build_response_file, create_identifiers
from tests.programme import Bank

MARKUP_IDENTIFIER = "<x-evil a='1'>&amp;"
ERASE_BUTTON = "Erase from the selected datasets"


def test_admin_reviews_matches_and_serial_numbers_are_not_preselected(server, api):
    bank, identifiers = Bank(api), [MARKUP_IDENTIFIER, *create_identifiers(30, seed=1)]
    serial_numbers = [str(number) for number in range(1, 31)]
    for key, persons in {"a": identifiers, "b": identifiers, "serial": serial_numbers}.items():
        bank.form("/datasets", build_response_file(persons), key=key)
    admin, base_path = Visitor.signed_in(server, api, bank, "admin"), f"/banks/{bank.key}"

    page = admin.press(f"{base_path}/erasure", "Find the datasets", persons=f"{MARKUP_IDENTIFIER}\r\n7")
    assert page.form(ERASE_BUTTON).values["datasets"] == ["a", "b"]
    assert admin.send(page, ERASE_BUTTON, datasets=[], reason="Requested.").status == 422
    result = admin.press(page, ERASE_BUTTON, reason="Requested.")
    assert {f"{base_path}/datasets/a", f"{base_path}/datasets/b"} <= set(result.links)
    assert "x-evil" not in [tag for tag, _ in page.tags + result.tags]
    assert [dataset["erased_persons"] for dataset in bank.get("/datasets")["results"]] == [1, 1, 0]

    page = admin.press(
        f"{base_path}/datasets/a", "Erase for good", persons=identifiers[1], reason="Requested."
    )
    assert "'b'" in page.text
