"""The one form that every format is translated to, and its compilation for the engine."""
