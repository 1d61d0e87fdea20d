"""Benchmarks of generated clients: python -m benchmarks.generated"""
