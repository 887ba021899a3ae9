from support.hooks import home, repo

__all__ = ["home", "repo"]
