"""What the benchmarks share: tasks, optimisers, scores and the store of results."""
