"""Labelled frames in every format, and scoring detections against them."""
