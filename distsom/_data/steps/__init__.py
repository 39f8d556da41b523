"""What is done to each raw row before a model sees it. Every step is a table that is made from another."""
