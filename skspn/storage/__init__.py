"""Models as plain arrays and JSON. It imports nothing, so that estimators can use `_pickling`."""
