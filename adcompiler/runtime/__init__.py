"""What runs during a derivative call: dispatch, and the glue between regions."""
