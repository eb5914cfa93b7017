"""The analyse stage: from the table of runs to medians, speed-ups and what can be said of them."""
