"""Sum-product networks for scikit-learn: learn one model of a table, then ask it anything."""

__version__ = "0.1.0"
