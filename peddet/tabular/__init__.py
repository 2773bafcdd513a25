"""The search on any two-class table: its models, its runs and its scikit-learn estimator."""
