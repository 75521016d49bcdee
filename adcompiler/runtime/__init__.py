"""What is active, its shadows, and running regions."""
