"""The public estimators: validation and delegation. Import them from `skspn`."""
