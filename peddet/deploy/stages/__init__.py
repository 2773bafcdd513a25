"""The detector's stages as graphs. Each is tested against its twin in `detection`, whose constants it shares."""
