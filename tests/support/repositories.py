"""Real git repositories with some files in them."""

from textwrap import dedent

from .hooks import git


def write(root, files):
    """None removes a file."""
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            path.unlink()
        else:
            path.write_bytes(dedent(text).encode())


def commit(root, files):
    write(root, files)
    git(root, "add", "--all")
    git(root, "commit", "--allow-empty", "-m", "Work")


SHOP = {
    "prices.py": "def cart_total(cart):\n    return sum(cart)\n",
    "checkout.py": "import prices\n\nprint(prices.cart_total([1]))\n",
}
