"""XGBoost, LightGBM and CatBoost models, from their files or as fitted objects."""
