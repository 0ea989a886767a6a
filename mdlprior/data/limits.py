"""The limits on a design's size, which are checked before it is built."""

MOST_CELLS = 10**9  # 8 GB of floats.


def check_cells(
    n_rows: int, n_columns: int, job: str, most: int = MOST_CELLS, widest: int | None = None
) -> None:
    """For a job that holds all the rows."""
    if n_rows * n_columns > most or n_columns > (widest or n_columns):
        columns = f", and {widest:,} columns" if widest else ""
        raise ValueError(
            f"The design has {n_rows:,} rows and {n_columns:,} columns. For {job} the limit is "
            f"{most:,} for their product{columns}. Use fewer terms or rows."
        )


def check_reducible(n_rows: float, n_columns: int) -> None:
    """For least squares, which holds the rows or their triangle."""
    if n_columns * min(n_rows, n_columns) > MOST_CELLS:
        raise ValueError(
            f"The design has {n_columns:,} columns, which is too many: the limit is "
            f"{MOST_CELLS:,} for columns × min(rows, columns). Use fewer terms."
        )
