"""Files and frames in; typed columns out."""
