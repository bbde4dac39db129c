"""What every part needs of its process: errors, checks, files, time, threads and clusters."""
