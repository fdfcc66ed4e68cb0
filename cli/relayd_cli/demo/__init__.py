"""This package runs `relayd demo`, which plays a story on temporary nodes."""
