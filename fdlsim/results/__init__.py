"""The journal as Executions, Results and tables. It is handed a rebuild function, and knows no more of the engine."""
