"""The public `Dataset`. It lies above the engines, since opening and writing data may take a pass."""
