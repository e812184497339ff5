"""Write a scorecard out for other systems: as a table of points, or as PMML."""
