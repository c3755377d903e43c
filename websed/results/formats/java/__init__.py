"""Readers of the JVM's test runners and build tools."""
