"""The pages. Only `door` and `logins` are imported before a browser connects."""
