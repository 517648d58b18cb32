"""Find the card in a capture and rectify it."""
