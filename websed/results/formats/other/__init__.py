"""Readers of the test runners of Ruby, PHP and Dart."""
