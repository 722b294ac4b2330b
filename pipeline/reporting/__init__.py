"""Tables, figures, the HTML report and MLflow, all built from records."""
