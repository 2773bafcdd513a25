"""Frames from files, ROS bags, arrays, cameras and streams."""
