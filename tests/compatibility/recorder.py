"""A REST client for the generator. It simulates input files and records the requests that it sends."""

import zlib
from contextlib import contextmanager

import numpy as np

from tests.compatibility.exchanges import USER_REASON_PREFIX, send_request

REASON = USER_REASON_PREFIX + "révision prévue."


def list_items(prefix, *ranges):
    """Return item identifiers for inclusive `(first, last)` ranges."""
    return [f"{prefix}{number:02}" for first, last in ranges for number in range(first, last + 1)]


def get_true_parameters(item):
    """Return the generating slope and difficulty of `item`."""
    rng = np.random.default_rng(zlib.crc32(item.encode()))
    return round(rng.uniform(1.1, 1.9), 3), round(rng.uniform(-1.1, 1.1), 3)


def simulate_columns(seed, items, *, person_count=500, mean=0.0, drift=None, offsets=(0.0,), cohort=None):
    """Return graded responses as columns. Equal `cohort` values give the same persons and abilities."""
    cohort = cohort or seed
    theta = np.random.default_rng(zlib.crc32(cohort.encode())).normal(mean, 1, person_count)
    rng = np.random.default_rng([1, zlib.crc32(seed.encode())])
    columns = {"person": [f"{cohort}-{index}" for index in range(person_count)]}
    for item in items:
        slope, difficulty = get_true_parameters(item)
        latent = theta + rng.logistic(size=person_count) / slope - difficulty - (drift or {}).get(item, 0)
        columns[item] = (latent[:, None] > np.array(offsets)).sum(axis=1).tolist()
    return columns


def format_rows(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def format_wide(columns):
    return format_rows([columns, *zip(*columns.values(), strict=True)])


def format_long(columns):
    """Write one row per response. Each person has a different fifth of the items, so the data are sparse."""
    items = [name for name in columns if name != "person"]
    rows = [
        (person, item, columns[item][row])
        for row, person in enumerate(columns["person"])
        for item in np.random.default_rng(row).choice(items, len(items) // 5, replace=False)
    ]
    return format_rows([("id", "item", "resp"), *rows])


class Recorder:
    """Paths without a leading slash are relative to `bank`."""

    def __init__(self, client):
        self.client = client
        self.bank = None
        self.workers_running = True
        self.input_files = {}
        self.stored_requests = []
        self.sections = {}
        self._section = []

    @contextmanager
    def record_section(self, name):
        self._section = self.sections[name] = []
        yield
        self._section = []

    def record_exchange(self, request):
        response = send_request(self.client, request, self.input_files)
        self._section.append({"request": request, "response": response})
        return response

    def send_checked_request(self, method, path, *, expected_job_status="succeeded", **fields):
        path = path if path.startswith("/") else f"/v1/banks/{self.bank}/{path}".rstrip("/")
        request = {"method": method, "path": path, **fields}
        response = self.record_exchange(request | {"wait": self.workers_running})
        assert response["status"] < 300, (request, response)
        assert response.get("job_status", expected_job_status) == expected_job_status, (
            request,
            self.client.get(f"/v1/banks/{self.bank}/jobs?status=failed").text,
        )
        return response["body"]

    def get_json(self, path, **params):
        return self.send_checked_request("GET", path, params=params)

    def list_records(self, path):
        page = self.get_json(path, limit=1000)
        assert page["next"] is None
        return page["results"]

    def post_json(self, path, **body):
        return self.send_checked_request("POST", path, json=body)

    def create_record(self, path, **body):
        """Send a JSON request that the server must later recognise as a retry."""
        result = self.post_json(path, **body)
        self._store_request(path, json=body)
        return result

    def upload_file(self, path, key, text, *, covariance=None, **options):
        """Send a multipart request that the server must later recognise as a retry."""
        files = {"file": f"{self.bank}-{key}.{'json' if text.startswith('{') else 'csv'}"}
        self.input_files[files["file"]] = text
        if covariance:
            files["covariance"] = f"{self.bank}-{key}-covariance.csv"
            self.input_files[files["covariance"]] = covariance
        fields = {"data": {"key": key, **options}, "files": files}
        result = self.send_checked_request("POST", path, **fields)
        self._store_request(path, **fields)
        return result

    def _store_request(self, path, **fields):
        path = path if path.startswith("/") else f"/v1/banks/{self.bank}/{path}"
        self.stored_requests.append({"method": "POST", "path": path, **fields})

    def create_bank(self, key, **policy):
        self.bank = key
        self.create_record("/v1/banks", key=key, title=f"Simulated {key}")
        # A scheduled audit would make the audit trail depend on the date of the test run.
        self.send_checked_request("PATCH", "policy", json={"audit_every_days": None, **policy})

    def create_calibration(self, key, columns, dataset_options=None, **options):
        self.upload_file("datasets", key, format_wide(columns), **(dataset_options or {}))
        self.create_record("calibrations", key=key, **({"datasets": [key]} | options))

    def record_decisions(self, link, **decisions):
        entries = [{"item": item, "decision": value, "reason": REASON} for item, value in decisions.items()]
        self.post_json(f"links/{link}/decisions", decisions=entries)

    def accept_flagged_anchors(self, link):
        if undecided := self.get_json(f"links/{link}")["undecided"]:
            self.record_decisions(link, **dict.fromkeys(undecided, "keep"))

    def approve_link(self, link):
        """Keep the undecided anchors, and override the obstacles if there are any."""
        self.accept_flagged_anchors(link)
        record = self.get_json(f"links/{link}")
        override = {"override": True, "reason": REASON} if record["obstacles"] else {}
        return self.post_json(f"links/{link}/approve", revision=record["revision"], **override)

    def create_approved_link(self, key, source, target, path="links", **options):
        self.create_record(path, key=key, source=source, target=target, **options)
        self.approve_link(key)
