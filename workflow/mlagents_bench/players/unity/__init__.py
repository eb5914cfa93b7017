"""Unity projects: their sources, the licence, and the headless build."""
