"""This package has keys, signatures, invitations, policy rules and the errors of every layer."""
