"""Annotated pictures and result files."""
