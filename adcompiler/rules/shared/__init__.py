"""Code that the rules of several topics share."""
