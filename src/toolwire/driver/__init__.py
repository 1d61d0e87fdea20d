"""Runs the tool loop with asyncio."""
