"""MiniGrid in JAX: its rules, view and layouts, and a captioner for all of its families."""
