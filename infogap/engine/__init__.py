"""How a pack is made fast. Nothing here knows an encoder's equations."""
