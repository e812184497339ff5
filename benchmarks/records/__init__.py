"""The record at a million decisions: look-ups, pages, verification and the chain's ceiling."""
