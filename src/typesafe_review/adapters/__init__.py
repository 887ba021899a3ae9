"""Translation between a framework and the reviewer. Import the one module that you need."""
