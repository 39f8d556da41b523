"""distsom"""
