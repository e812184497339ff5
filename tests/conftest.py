pytest_plugins = ["tests.databases", "tests.serving"]
