"""What all searches share: records, bitsets, bins, histograms and coverage."""
