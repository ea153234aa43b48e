"""Recipes say which model a method trains, and on which tasks."""
