"""Fetches over HTTP, under the operator's policy and through the cache."""
