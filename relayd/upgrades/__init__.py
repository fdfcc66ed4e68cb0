"""This package brings other machines to this build, over the user's own SSH."""
