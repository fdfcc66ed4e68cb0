"""The one daemon of a home: finding, starting and stopping it, and the links that it owns."""
