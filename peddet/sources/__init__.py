"""Frames from videos and images."""
