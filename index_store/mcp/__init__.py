"""The MCP server: a thin layer over the Python API. Its submodules need the `mcp` extra."""

from importlib.util import find_spec

from index_store.errors import make_missing_extra_error


def require_sdk() -> None:
    if find_spec("mcp") is None:
        raise make_missing_extra_error("MCP", "mcp")
