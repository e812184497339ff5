"""The bundle: one immutable file that holds a trained model as data."""
