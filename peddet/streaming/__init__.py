"""One object for each stream of frames, and the steps that see its results in order."""
