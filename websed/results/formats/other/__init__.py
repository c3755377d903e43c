"""Readers of the test runners of .NET, Ruby, PHP and Dart."""
