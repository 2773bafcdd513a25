"""Support vector machines. Knows no images."""
