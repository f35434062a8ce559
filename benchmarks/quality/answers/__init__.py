"""How often the answers that users see are right: the best point, its interval and the verdict."""
