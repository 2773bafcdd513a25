"""What follows the detector. `steps.py` lists the steps, and `stream.py` runs a source through them."""
