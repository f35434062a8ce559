"""What users are shown. Unlike an ask, it allows for uncertain hyperparameters, and keeps no state."""
