"""What every numeric layer stands on: compilation, vector arithmetic and parallel chunks."""
