from toolwire.core.parts import ToolCall
from toolwire.tools import Tool, dispatch


async def call(tool, arguments, **options):
    return await dispatch([tool], ToolCall("c1", tool.name, arguments), **options)


def taking(annotation, **options):
    """A tool with one parameter `x` of this type, and the list of the values that it receives."""
    received = []

    def take(x):
        received.append(x)

    take.__annotations__ = {"x": annotation}
    return Tool.make(take, **options), received
