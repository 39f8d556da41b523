"""What one pass computes: `Statistic`, and each small one."""
