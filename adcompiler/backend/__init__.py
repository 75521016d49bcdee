"""From IR to Python source, and from that source to functions."""
