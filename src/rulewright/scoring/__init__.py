"""How contests and wrappers judge any estimator: its measures, and the splits of its rows."""
