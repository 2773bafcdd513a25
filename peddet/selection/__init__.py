"""Choosing an SVM's hyperparameters. Knows no images."""
