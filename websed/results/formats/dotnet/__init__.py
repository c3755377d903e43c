"""Readers of .NET's test runners."""
