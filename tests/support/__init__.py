"""What the tests share: a real site on loopback, the real command, and outside data."""
