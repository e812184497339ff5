"""Alembic migrations: the only way that a table is made. `app.database.migrate` runs them."""
