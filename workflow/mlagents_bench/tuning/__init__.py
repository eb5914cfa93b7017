"""What calls the stages in rounds: `seeds: auto` (seeds.py), and `tune` (search.py is the way in)."""
