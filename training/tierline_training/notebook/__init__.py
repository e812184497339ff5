"""What `tierline.train`, `draft`, `import_model` and `validate` are: training from Python, on frames."""
