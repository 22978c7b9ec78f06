"""ALDEx2."""
