"""Read users' tables as they really save them, and write CSV that is safe to open in a spreadsheet."""
