"""Estimators, and the one `Fit` that they all return."""
