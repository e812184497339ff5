"""From probabilities to a lending action: cut-offs, rules, terms and counteroffers."""
