"""The user's table and back: column types, codes, grids and conditions. Nothing is public."""
