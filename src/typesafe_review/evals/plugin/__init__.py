"""The pytest plugin's workings, which `evals.pytest_plugin` loads when a test needs them."""
