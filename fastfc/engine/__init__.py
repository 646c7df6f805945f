"""`Network`, its epochs, and the native loop."""
