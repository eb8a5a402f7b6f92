"""Limits on input, each set above real use. Past one, the answer is a quick refusal."""

from scalebank.errors import TooLarge

UPLOAD_BYTES = 1 << 30  # also for compressed formats, after expansion
JSON_BODY_BYTES = 64 << 20
INLINE_BODY_BYTES = 32 << 10  # a larger body is parsed in a child process
INLINE_ITEMS = 2_000  # a release or calibration with more items is serialized in a child process
REQUEST_SECONDS = 600  # of a request in a child process
PERSONS = 5_000_000
RESPONSES = 500_000_000
ITEMS = 50_000
SHEET_CELLS = 100_000_000  # of a workbook or a JSON table, empty ones included
SPARSE_CELLS = 5_000_000  # a larger sheet must also be within CELLS_PER_FILLED_CELL
CELLS_PER_FILLED_CELL = 100
CELLS_PER_FILLED_CELL_WITHOUT_GAPS = 1_000  # if most rows and columns hold data, as in an adaptive test
CATEGORIES = 50
GROUPS = 200
FREE_PARAMETERS = 10_000
ANCHORS = 2_000
NETWORK_FORMS = 60
SCORE_POINTS = 1_000  # of a form, for summed-score and equating tables
CURVE_VALUES = 5_000_000  # in one answer
MULTIDIMENSIONAL_ITEMS = 300
GRID_POINTS = 2_001
CYCLES = 100_000
BOOTSTRAP_REPLICATES = 10_000
SIMULATED_OVER_REST = 20_000_000  # responses
BATCH = 100_000
PAGE_SIZE = 1_000
QUEUED_JOBS = 1_000  # for each bank
IDENTIFIER_LENGTH = 200
ANONYMOUS_BODY_BYTES = 64 << 10  # before credentials are checked
READINESS_SECONDS = 3  # for the database to answer /health
WAIT_SECONDS = 600  # for a job, in one request
SIGN_IN_ATTEMPTS = 5  # failures in 15 minutes, for one name from one address


def check(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise TooLarge(
            "limit_exceeded", f"{count:,} {what} is past the limit of {limit:,}. Send fewer at once."
        )
