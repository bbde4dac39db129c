"""Rule models: predicting, printing, saving and exporting."""
