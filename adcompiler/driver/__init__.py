"""Running the stages in order for one region, from its IR to loaded functions."""
