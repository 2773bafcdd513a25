"""Frames from videos, images and cameras, and the heat in their colours."""
