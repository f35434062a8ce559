"""The default model: an exact GP in plain tensors, with its kernel, prior and fit."""
