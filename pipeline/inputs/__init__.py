"""Making what runs are trained on: sources, tables, features and pre-trained weights."""
