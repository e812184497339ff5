"""Each format's reader, which translates a model for one book."""
