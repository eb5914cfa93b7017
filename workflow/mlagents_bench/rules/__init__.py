"""The Python side of workflow/rules: what the Snakefile sees, and what each rule runs."""
