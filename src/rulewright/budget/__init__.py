"""Clocks, trials, workers and the ledger."""
