"""A database of the release 5068d1c may hold statuses that its latest release does not reflect."""

from tests.compatibility.test_stored_data import load_release_database, serve_without_workers
from tests.programme import Bank


def test_old_statuses_are_named_at_once_and_published_on_approval(new_database, tmp_path):
    pattern = {"M19": 0, "M20": 1}
    with load_release_database(new_database) as url, serve_without_workers(tmp_path, url) as client:
        bank = Bank(client, "maths")
        old_release, old_result = bank.release(), bank.score(pattern)
        assert (old_result["scored_compromised_items"], old_result["scores"][0]["answered"]) == (["M20"], 2)
        changes = bank.get("/metrics/math/amendment")["changes"]
        assert {change["item"]: change["after"] for change in changes} == {
            "M20": "compromised",
            "M30": "retired",
        }
        bank.approve_amendment()
        assert bank.score(pattern)["unscored_items"] == ["M20"]
        assert bank.release(old_release["release"]) == old_release
        assert bank.score(pattern, release=old_release["release"]) == old_result
