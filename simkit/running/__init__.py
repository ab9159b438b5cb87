"""Runs a study's replicates: on local cores or a cluster, saved as they arrive."""
