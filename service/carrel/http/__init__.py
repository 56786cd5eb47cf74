"""What the three HTTP doors share: routing, bodies, JSON, problems, downloads and the event stream."""
