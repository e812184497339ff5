"""The one scoring path: values, features, probabilities, tier, action, reasons."""
