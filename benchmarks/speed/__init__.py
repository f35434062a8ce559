"""How long bostrat takes. Run these on an idle machine."""
