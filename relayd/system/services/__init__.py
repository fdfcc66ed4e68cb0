"""This package holds the service managers that can keep the daemon running: systemd and launchd."""
