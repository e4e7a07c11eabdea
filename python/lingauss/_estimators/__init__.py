"""The scikit-learn-style classes that the package exports."""
