"""Builds players from Unity projects, with a local Editor or in GameCI's image."""
