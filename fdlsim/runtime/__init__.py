"""Task lists, workers, attempts, timeouts and the journal, on SimPy. Knows nothing of FDL or pandas."""
