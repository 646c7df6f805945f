"""Speed comparisons. docs/performance.md gives the method and shows how to add a suite."""
