"""Networks: tensors in, one typed output out."""
