"""Device code that follows a guide: the pointer, replanning, Done oracles and shaping."""
