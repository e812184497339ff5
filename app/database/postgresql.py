"""PostgreSQL, with the time-outs that it lacks by default."""

import math
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event

_STATEMENT_SECONDS = 60
_BINARY = 1


def postgresql_engine(url: URL, timeout: float, **pool: int | float) -> Engine:
    seconds = math.ceil(timeout)
    network = {
        "application_name": "tierline",
        "client_encoding": "utf8",
        "connect_timeout": seconds,
        "keepalives_idle": seconds,
        "keepalives_interval": 1,
        "tcp_user_timeout": 2000 * seconds,
    }
    engine = create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={name: value for name, value in network.items() if name not in url.query},
        isolation_level="READ COMMITTED",
        pool_pre_ping=True,
        hide_parameters=True,
        use_native_hstore=False,
        **pool,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute(
            f"SET lock_timeout = {round(timeout * 1000)}; SET statement_timeout = '{_STATEMENT_SECONDS}s';"
            f"SET idle_in_transaction_session_timeout = '{_STATEMENT_SECONDS}s'; SET TIME ZONE 'UTC'; SET jit = off;"
            "SET default_transaction_isolation = 'read committed';"
            # A plan that was kept from when a table was small would scan it once it is large.
            "SET plan_cache_mode = force_custom_plan;"
            # Stricter settings, which also wait for a standby, are left as they are.
            "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
        )
        connection.commit()

    @event.listens_for(engine, "before_cursor_execute", named=True)
    def choose_format(cursor: Any, context: Any, **_: object) -> None:
        # With `execution_options(binary=True)`, bytes come as they are and not in hexadecimal.
        if context is not None and context.execution_options.get("binary"):
            cursor.format = _BINARY

    return engine
