"""Runs an agent's own methods in compiled batches: simulation, likelihood and signals."""
