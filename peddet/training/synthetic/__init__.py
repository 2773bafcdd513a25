"""Generated scenes and the sample set."""
