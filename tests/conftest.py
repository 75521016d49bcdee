import os

os.environ["ADCOMPILER_DEBUG"] = "1"  # a fault in the compiler fails the test that meets it
