"""What each method costs, on the same data, graphs and seeds."""
