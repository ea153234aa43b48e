"""Record runs in MLflow. No other package imports it."""
