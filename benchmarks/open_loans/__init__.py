"""Models that learn from open loans: against how the loans really ended, against other estimators, and timed."""
