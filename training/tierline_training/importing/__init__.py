"""Bring in a model that was fitted elsewhere, so that it gives the same answers as data alone."""
