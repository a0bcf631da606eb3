"""`wakeline ui`: one read-only page. `static/` is served as it is, with no build step."""


def link(port: int, token: str) -> str:
    """A browser sends no fragment, so the token reaches no proxy's log."""
    return f"http://127.0.0.1:{port}/#token={token}"
