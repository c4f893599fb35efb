"""Sizes that are refused before any cell is read or made. doc/limits.md lists them."""

MAX_COLUMNS, MAX_ROWS = 5000, 100_000_000
MAX_CELLS = 500_000_000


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
    if int(n_samples) * n_columns > MAX_CELLS:
        raise ValueError(
            f"n_samples is {n_samples:,}, and the table would be past the limit of "
            f"{MAX_CELLS:,} cells. Draw it in parts, each with its own random_state."
        )


def require_room(n_rows: int, width: int) -> None:
    """Refuse an output past the limit before any of it is made."""
    if n_rows * width > MAX_CELLS:
        raise ValueError(
            f"The result would have {n_rows:,} rows of {width:,} cells, past the limit of "
            f"{MAX_CELLS:,} cells. Bound the embedding's width with max_features of "
            "SPAETransformer, or pass fewer rows at a time."
        )


def require_densifiable(size: int) -> None:
    """Refuse a sparse matrix that is too large to read cell by cell."""
    if size > MAX_CELLS:
        raise ValueError(
            f"X has {size:,} cells, zeros included, and a circuit reads every one. The limit for a "
            f"sparse matrix is {MAX_CELLS:,}: keep fewer columns or pass fewer rows."
        )
