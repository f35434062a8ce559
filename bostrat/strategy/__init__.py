"""Strategies, the named recipes and the rules that choose among them."""

from bostrat.strategy.auto import Choice, Request, Situation, choose, normalise
from bostrat.strategy.recipes import get_recipe, list_recipes, recipes_for, register_recipe
from bostrat.strategy.strategy import Strategy
from bostrat.strategy.versions import Compute, Environment
