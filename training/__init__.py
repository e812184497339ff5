"""Offline work: from a book and a recipe to a bundle."""
