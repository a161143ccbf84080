"""What is kept between runs. Losing any of it, or finding it damaged, costs only time."""
