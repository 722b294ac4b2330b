"""Loss terms, and the rule that combines their gradients."""
