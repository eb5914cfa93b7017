"""The study file, the trainer file, and what a configuration comes to. None of it looks at results or players."""
