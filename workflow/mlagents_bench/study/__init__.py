"""Reads and checks study files and trainer files, and resolves each configuration into trainer settings."""
