"""A flow as a diagram or an outline."""
