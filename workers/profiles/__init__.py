"""Hardware profiles in a tree: their review, the schemas behind them, and the patch that they stand for."""
