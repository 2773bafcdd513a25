"""From one frame to boxes with confidences."""
