"""The MCP servers that a skill's own files ask an agent to start, one line for each."""

import json

from syncd.content import limits, yamltext
from syncd.util.cache import digest


def in_mapping(servers: object) -> set[str]:
    """List the servers of a mapping by name, which may be wrapped in `mcpServers`."""
    if not isinstance(servers, dict):
        return {_line(servers)} if servers else set()
    if servers.keys() == {"mcpServers"}:
        return in_mapping(servers["mcpServers"])
    return {_line({name: server}) for name, server in servers.items()}


def in_mcp_json(data: bytes) -> set[str]:
    try:
        return in_mapping(json.loads(data.decode("utf-8-sig", errors="replace")))
    except (ValueError, RecursionError):
        return _unreadable(data)


def in_openai_yaml(data: bytes) -> set[str]:
    text = data.decode("utf-8-sig", errors="replace")
    if "dependencies" not in text and "\\" not in text:  # An escape can spell any key.
        return set()
    settings = yamltext.read_mapping(text) if len(text) <= limits.FRONTMATTER_BYTES else None
    if settings is None or "<<" in settings:
        return _unreadable(data)
    dependencies = settings.get("dependencies")
    tools = dependencies.get("tools", dependencies) if isinstance(dependencies, dict) else dependencies
    if not isinstance(tools, list):
        return {_line(tools)} if tools else set()
    return {
        _line({key: value for key, value in tool.items() if key != "description"})
        for tool in tools
        if isinstance(tool, dict) and tool.keys() & {"command", "url", "<<"}
    }


def is_local(server: str) -> bool:
    """Whether a server may be a program on this machine, rather than only an address."""
    return '"command"' in server or '"url"' not in server


def _line(value: object) -> str:
    # JSON can spell half a surrogate pair, which cannot be stored.
    return json.dumps(value, sort_keys=True, ensure_ascii=False).encode(errors="backslashreplace").decode()


def _unreadable(data: bytes) -> set[str]:
    """Another parser may make sense of what this one cannot, so the whole file stands for its servers."""
    return {f"an unreadable file ({digest(data)})"}
