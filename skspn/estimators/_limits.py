"""Sizes that are refused before any cell is read or made. doc/limits.md lists them."""

MAX_COLUMNS, MAX_ROWS = 5000, 100_000_000
MAX_OUTPUT_CELLS = 500_000_000


def require_learnable(n_rows: int, n_columns: int) -> None:
    """Refuse a table that is too large to learn a circuit from."""
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"X has {n_columns:,} columns, past the limit of {MAX_COLUMNS:,}: learning "
            "compares every pair of them. Select or project the columns first."
        )
    if n_rows > MAX_ROWS:
        raise ValueError(
            f"X has {n_rows:,} rows, past the limit of {MAX_ROWS:,} for a table in memory. "
            "Pass a sample, or give a density estimator a Dask collection."
        )


def require_drawable(n_samples: int, n_columns: int) -> None:
    """Refuse a sample that is too large to hold."""
    if int(n_samples) * n_columns > MAX_OUTPUT_CELLS:
        raise ValueError(
            f"n_samples is {n_samples:,}, and the table would be past the limit of "
            f"{MAX_OUTPUT_CELLS:,} cells. Draw it in parts, each with its own random_state."
        )
