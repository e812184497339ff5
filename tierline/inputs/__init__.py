"""From what users send (records, frames, files) to the values that a model reads."""
