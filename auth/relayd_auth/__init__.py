"""Keys, signed requests and invitations, and the errors that every layer raises."""
