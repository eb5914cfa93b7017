"""Learns from the collected experience. Each algorithm has one file."""
