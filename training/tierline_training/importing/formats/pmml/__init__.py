"""PMML. It is never run: each element is translated, or refused by name."""
