"""Offline, printable HTML reports, rendered from data."""
