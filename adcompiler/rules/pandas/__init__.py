"""pandas, through its public interface: it works out the labels, and NumPy's rules the numbers."""
