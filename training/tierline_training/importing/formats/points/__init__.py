"""A scorecard as a table of points, in CSV or a workbook."""
