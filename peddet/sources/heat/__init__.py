"""From a stored picture to heat: one channel with square pixels, in which warmer is larger."""
