"""What the shipped networks learn from, beyond the thermal frames."""
