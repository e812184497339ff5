"""The sections of the validation report. Each yields its blocks, or none if the bundle has no evidence for it."""
