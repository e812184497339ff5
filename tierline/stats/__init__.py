"""Statistics shared by training, the studies and live monitoring. A label is a class's position, safest first."""
