"""What users are shown. Unlike an ask, it allows for the doubt of the fit itself, and keeps no state."""
