"""A server on the official Python SDK, whether that is the current one or one of 2024."""

try:
    from mcp.server.mcpserver import MCPServer as Server
except ImportError:
    from mcp.server.fastmcp import FastMCP as Server

server = Server("python")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def fail() -> str:
    """Fail."""
    raise ValueError("as promised")


@server.resource("greeting://people/{name}")
def greeting(name: str) -> str:
    """A greeting."""
    return f"Grüß dich, {name}"


@server.prompt()
def review(code: str) -> str:
    """Review code."""
    return f"Review {code}"


server.run()
