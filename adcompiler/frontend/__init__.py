"""From live Python functions to IR, and to twins where no IR can be had."""
