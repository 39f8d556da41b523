"""What a fitted map or k-means says about some rows: summaries, outliers, transitions and composites."""
