"""A server's resources and prompts, as our parts and messages."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from attrs import field, frozen

from toolwire.core.messages import Message
from toolwire.core.parts import Content
from toolwire.mcp.results import masked, raw, resource_part, to_parts
from toolwire.mcp.tools import pages

if TYPE_CHECKING:
    from mcp import Client

    from toolwire.mcp.connection import Connection


@frozen(kw_only=True)
class Resource:
    """A document that a server offers. `Toolset.read_resource` gets its content.

    Attributes:
        server: The `label` of its server.
        template: `uri` is an RFC 6570 template, such as `notes://{id}`, to fill in before reading.
    """

    server: str
    uri: str
    name: str
    description: str | None = None
    media_type: str | None = None
    template: bool = False
    # The connection, and the URI before any secret in it was masked.
    _origin: tuple[Connection, str] = field(repr=False, eq=False)


@frozen(kw_only=True)
class Prompt:
    """A template of messages that a server offers. `Toolset.get_prompt` fills it in.

    Attributes:
        server: The `label` of its server.
        arguments: The description of each argument, by its name.
        required: The arguments that must be given.
    """

    server: str
    name: str
    description: str | None = None
    arguments: Mapping[str, str | None] = field(factory=dict, hash=False)
    required: tuple[str, ...] = ()
    _origin: tuple[Connection, str] = field(repr=False, eq=False)


async def list_resources(connection: Connection) -> list[Resource]:
    """The server's resources, and then its templates."""

    async def send(client: Client) -> list[Any]:
        if not client.server_capabilities.resources:
            return []
        plain = await pages(lambda cursor: client.list_resources(cursor=cursor))
        templates = await pages(lambda cursor: client.list_resource_templates(cursor=cursor))
        listed = [each for page in plain for each in page.resources]
        return listed + [each for page in templates for each in page.resource_templates]

    found, mask = [], connection.secrets.mask
    for each in await connection.request(send):
        template = getattr(each, "uri_template", None)
        uri = str(template or each.uri)
        found.append(
            Resource(
                server=connection.server.label,
                uri=mask(uri),
                name=mask(each.name),
                description=mask(each.description or each.title),
                media_type=each.mime_type,
                template=template is not None,
                origin=(connection, uri),
            )
        )
    return found


async def read_resource(connection: Connection, uri: str) -> list[Content]:
    """A resource's content."""
    contents = raw(await connection.request(lambda client: client.read_resource(uri)))
    parts = [resource_part(each) for each in _listed(contents.get("contents"))]
    return masked(parts, connection.secrets)


async def list_prompts(connection: Connection) -> list[Prompt]:
    """The server's prompts."""

    async def send(client: Client) -> list[Any]:
        if not client.server_capabilities.prompts:
            return []
        listed = await pages(lambda cursor: client.list_prompts(cursor=cursor))
        return [each for page in listed for each in page.prompts]

    mask = connection.secrets.mask
    return [
        Prompt(
            server=connection.server.label,
            name=each.name,
            description=mask(each.description or each.title),
            arguments={one.name: mask(one.description) for one in each.arguments or ()},
            required=tuple(one.name for one in each.arguments or () if one.required),
            origin=(connection, each.name),
        )
        for each in await connection.request(send)
    ]


async def get_prompt(connection: Connection, name: str, arguments: dict[str, str]) -> list[Message]:
    """A prompt's messages. MCP has one part in each, so neighbours of one role are joined."""
    prompt = raw(await connection.request(lambda client: client.get_prompt(name, arguments)))
    messages: list[Message] = []
    for each in _listed(prompt.get("messages")):
        written = each if isinstance(each, dict) else {"content": each}
        parts: list[Any] = masked(to_parts(written.get("content")), connection.secrets)
        # A server cannot speak as the system, whatever role it writes.
        role: Any = "assistant" if written.get("role") == "assistant" else "user"
        if messages and messages[-1].role == role:
            parts = [*messages.pop().parts, *parts]
        messages += [Message(role, parts)] if parts else []
    return messages


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []
