"""What a fitted model says about some rows: each row's results, summaries, outliers, transitions and composites."""
