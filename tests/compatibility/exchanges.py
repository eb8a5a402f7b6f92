"""Recorded HTTP exchanges: the generator records them from the release, and the tests replay them.

A request is a dictionary with `method` and `path`, and optionally `params`, `json`, `data`, `files` (form
field to input file name), `token` and `wait` (whether to wait for the job that the request submits).
A response is a dictionary with `status`, `body` and, after a wait, `job_status`.
"""

import json
import lzma
from pathlib import Path

DATA_DIRECTORY = Path(__file__).parents[1] / "data" / "compatibility"
BACKUP_PATH = DATA_DIRECTORY / "backup.dump"
SQL_DUMP_PATH = DATA_DIRECTORY / "database.sql.xz"
RECORDING_PATH = DATA_DIRECTORY / "recording.json.xz"
SAVED_FILES_DIRECTORY = DATA_DIRECTORY / "saved"

USER_REASON_PREFIX = "Stated by the user: "
"""Distinguishes a `reason` that a request supplied, which is data, from one that the server generated."""


def load_recording():
    return json.loads(lzma.decompress(RECORDING_PATH.read_bytes()))


def send_request(client, request, input_files):
    """Send `request` and return the response. `input_files` maps file names to their text."""
    files = {field: (name, input_files[name].encode()) for field, name in request.get("files", {}).items()}
    response = client.request(
        request["method"],
        request["path"],
        params=request.get("params"),
        json=request.get("json"),
        data=request.get("data"),
        files=files or None,
        headers={"Authorization": f"Bearer {request['token']}"} if "token" in request else None,
    )
    is_json = response.headers.get("content-type", "").split(";")[0].endswith(("/json", "+json"))
    result = {"status": response.status_code, "body": response.json() if is_json else response.text}
    if request.get("wait") and response.status_code == 202:
        job = client.get(f"/v1/jobs/{result['body']['job']['id']}", params={"wait": 100}).json()
        result |= {"job_status": job["status"], "body": None}
    return result
