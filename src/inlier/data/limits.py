"""The largest inputs that inlier takes. Each is far above real use."""

from inlier.errors import InputError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 10_000
MAX_LEVELS = 200
MAX_CURVE_LEVELS = 2000  # each has parameters of its own, whose draws are all kept
MAX_COEFFICIENTS = 200
MAX_POOLED_LEVELS = 1_000_000
MAX_POOLED_TERMS = 8  # effects of one level
MAX_COVARIANCE_ROWS = 6000  # its eigenvectors take time as the cube of this
MAX_MATRIX_CELLS = 500_000_000  # rows times coefficients: 4 GB
MAX_FORMULA_LENGTH = 10_000
MAX_FORMULA_NESTING = 30
MAX_FORMULA_CHAIN = 250  # operations one upon another, which keeps recursion shallow
MAX_FILE_BYTES = 2_000_000_000
MAX_WORKBOOK_BYTES = 500_000_000  # once decompressed
MAX_FILE_CELLS = 250_000_000  # rows times columns
MAX_SHEET_CELLS = 30_000_000


def check_limit(count: int, limit: int, subject: str, things: str) -> None:
    """Refuse, as in "The table has 30,000,000 rows; the limit is 20,000,000"."""
    if count > limit:
        raise InputError(f"{subject} has {count:,} {things}; the limit is {limit:,}.")
