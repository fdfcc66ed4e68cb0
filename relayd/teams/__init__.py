"""Teams: who belongs to them, and how this node knows them."""
