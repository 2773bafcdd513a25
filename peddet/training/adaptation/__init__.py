"""Bending a trained model towards another camera, without the data that it learned from, and without harming it."""
