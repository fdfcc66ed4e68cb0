"""This package accepts connections and serves HTTP on them, for peers and local clients."""
