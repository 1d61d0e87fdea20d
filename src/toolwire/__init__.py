"""An asyncio SDK for streaming LLM calls with tools."""
